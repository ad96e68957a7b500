package model

// The formulas of pkg/kubelet/cm/helpers_linux.go in kubernetes/kubernetes.

// Period is the CPU period, in microseconds, of the kubelet and of --cpus.
const Period = 100_000

// Shares returns the cpu.shares of a CPU request.
func Shares(milliCPU int64) int64 { return clampShares(min(milliCPU, maxShares) * 1024 / 1000) }

// Quota returns the CPU time in each Period of a CPU limit, in microseconds.
func Quota(milliCPU int64) int64 { return max(milliCPU*(Period/1000), 1000) }
