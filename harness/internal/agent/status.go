package agent

import "strconv"

// A Status is a Linux wait status; see wait(2).
type Status uint32

// ParseStatus reads the data of an Exit or Ended frame.
func ParseStatus(data []byte) (Status, error) {
	n, err := strconv.ParseUint(string(data), 10, 32)
	return Status(n), err
}

// Data returns the status as the data of a frame.
func (s Status) Data() []byte { return strconv.AppendUint(nil, uint64(s), 10) }

// Signal returns the signal that ended the process, or 0 if it exited by itself.
func (s Status) Signal() int { return int(s & 0x7f) }

// ExitCode returns the code that a shell would give: 128 plus a signal's number.
func (s Status) ExitCode() int {
	if s.Signal() != 0 {
		return 128 + s.Signal()
	}
	return int(s >> 8 & 0xff)
}
