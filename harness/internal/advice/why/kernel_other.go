//go:build !linux

package why

import "context"

// Containers never run on the kernel of a machine that is not Linux.

func readOwnKernelLog(context.Context) *KernelLog { return &KernelLog{} }

func ownKernel() string { return "" }
