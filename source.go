// Package cgrouplab holds the files that the cgrouplab command carries with
// it. It is at the root of the module because go:embed only reaches downwards.
package cgrouplab

import "embed"

// Source holds the shipped labs, and the source of every program that the
// harness builds for a container or a VM. What it holds may change in any
// release.
//
//go:embed go.mod go.sum labs images internal harness/internal/agent
var Source embed.FS
