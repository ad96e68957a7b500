//go:build !linux

package session

import "context"

// Teardown removes a session's files. Away from Linux it has no cgroups or mounts.
func Teardown(_ context.Context, s *Session) error { return s.Remove() }
