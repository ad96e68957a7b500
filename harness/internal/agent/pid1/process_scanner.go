//go:build linux

package main

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent"
)

// Scans are frequent while the workload starts, to see its arguments before it overwrites them with a title.
const (
	startupLength       = 2 * time.Second
	startupScanInterval = 30 * time.Millisecond
	scanInterval        = 500 * time.Millisecond
)

// maxListBytes is how much of a process's arguments, or of its variables, is sent.
const maxListBytes = 256 << 10

// A processScanner reports the container's processes from /proc.
type processScanner struct {
	out  *frameWriter
	proc int // the directory /proc
	// known holds a hash of each process's executable and arguments, by a hash of its id. A scan moves those that it
	// finds to found, and then swaps the two.
	known, found map[uint64]uint64
	seed         maphash.Seed
	// begun is when the workload started, and due when the next scan is.
	begun, due time.Duration
	// lastHistogram is when JVMs were last asked for their live heap.
	lastHistogram time.Duration

	entries, buf [chunk]byte
	link         [syscall.PathMax]byte
	path         [64]byte
}

func newProcessScanner(out *frameWriter) *processScanner {
	return &processScanner{
		out: out, proc: open("/proc"), seed: maphash.MakeSeed(), begun: out.now(),
		known: map[uint64]uint64{}, found: map[uint64]uint64{},
	}
}

// scan looks at every process but the agent.
func (s *processScanner) scan() {
	wantsHistogram := *trackGrowth && s.out.now()-s.lastHistogram >= histogramInterval
	if wantsHistogram {
		s.lastHistogram = s.out.now()
	}
	descriptors, isComplete := 0, *trackGrowth
	_, _ = syscall.Seek(s.proc, 0, 0) // if this fails, the scan finds nothing
	eachEntry(s.proc, s.entries[:], func(pid []byte) {
		if pid[0] < '1' || pid[0] > '9' || string(pid) == "1" {
			return
		}
		if *processes {
			s.report(pid)
		}
		if wantsHistogram {
			s.askForHistogram(pid)
		}
		if isComplete {
			count, ok := s.countDescriptors(pid)
			descriptors, isComplete = descriptors+count, ok
		}
	})
	if isComplete {
		s.out.send(agent.Descriptors, "", strconv.AppendInt(s.buf[:0], int64(descriptors), 10))
	}
	if *processes {
		s.out.send(agent.Process, agent.ProcessScanEnd, nil)
	}
	s.known, s.found = s.found, s.known
	clear(s.found)

	now := s.out.now()
	s.due = now + scanInterval
	if now-s.begun < startupLength {
		s.due = now + startupScanInterval
	}
}

// eachEntry calls visit with each name in an open directory.
func eachEntry(dir int, buf []byte, visit func(name []byte)) {
	// The offsets of d_reclen and d_name in struct linux_dirent64; see getdents(2).
	const lengthAt, nameAt = 16, 19
	for {
		n, _ := syscall.ReadDirent(dir, buf)
		if n <= 0 {
			return
		}
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[lengthAt:]):] {
			name, _, _ := bytes.Cut(rest[nameAt:], []byte{0})
			visit(name)
		}
	}
}

// countDescriptors returns how many files and sockets a process has open, or false if the kernel hides them.
func (s *processScanner) countDescriptors(pid []byte) (count int, ok bool) {
	dir := s.open(pid, "fd")
	if dir < 0 {
		return 0, len(s.readStart(pid, "cmdline")) == 0 // a process that has ended has none
	}
	defer closeAll(dir)
	eachEntry(dir, s.buf[:], func(name []byte) {
		if name[0] != '.' {
			count++
		}
	})
	return count, true
}

// report sends a process's state, after its description if that is new.
func (s *processScanner) report(pid []byte) {
	pollers := 0
	if exe := s.readLink(pid, "exe"); bytes.HasSuffix(exe, []byte("/node")) || bytes.HasSuffix(exe, []byte("/nodejs")) {
		pollers = s.countPollers(pid)
	}
	exe := s.readLink(pid, "exe") // the kernel hides that of another user's process
	cmdline := s.readStart(pid, "cmdline")
	if len(cmdline) == 0 {
		return // it has ended, or is in the middle of execve
	}
	id, sum := maphash.Bytes(s.seed, pid), maphash.Bytes(s.seed, exe)+maphash.Bytes(s.seed, cmdline)
	s.found[id] = sum
	if s.known[id] != sum {
		s.out.send(agent.Process, agent.ProcessExe, exe)
		if s.isGo(pid) {
			s.out.send(agent.Process, agent.ProcessIsGo, nil)
		}
		s.sendList(pid, agent.ProcessCmdline)
		s.sendList(pid, agent.ProcessEnviron)
	}
	if pollers > 0 {
		s.out.send(agent.Process, agent.ProcessPollers, strconv.AppendInt(s.buf[:0], int64(pollers), 10))
	}
	s.out.send(agent.Process, agent.ProcessStat, s.readStart(pid, "stat"))
}

// countPollers counts a process's epoll descriptors. It stops at a long run of closed ones, and at maxDescriptors.
func (s *processScanner) countPollers(pid []byte) (pollers int) {
	const maxDescriptors, maxClosed = 1024, 32
	for fd, closed := 0, 0; fd < maxDescriptors && closed < maxClosed; fd++ {
		target := s.readLink(pid, "fd/"+strconv.Itoa(fd))
		if closed++; target != nil {
			closed = 0
		}
		if string(target) == "anon_inode:[eventpoll]" {
			pollers++
		}
	}
	return pollers
}

// pathOf returns PID/NAME as a C string. The wrappers in package syscall would allocate one for each call.
func (s *processScanner) pathOf(pid []byte, name string) *byte {
	path := append(append(s.path[:0], pid...), '/')
	return &append(append(path, name...), 0)[0]
}

// open returns a descriptor of one of a process's files, or -1.
func (s *processScanner) open(pid []byte, name string) int {
	fd, _, errno := syscall.Syscall(syscall.SYS_OPENAT,
		uintptr(s.proc), uintptr(unsafe.Pointer(s.pathOf(pid, name))), syscall.O_RDONLY|syscall.O_CLOEXEC)
	if errno != 0 {
		return -1
	}
	return int(fd)
}

// readLink returns the target of one of a process's links, or nil. It is valid until the next call.
func (s *processScanner) readLink(pid []byte, name string) []byte {
	n, _, errno := syscall.Syscall6(syscall.SYS_READLINKAT, uintptr(s.proc),
		uintptr(unsafe.Pointer(s.pathOf(pid, name))), uintptr(unsafe.Pointer(&s.link[0])), uintptr(len(s.link)), 0, 0)
	if errno != 0 {
		return nil
	}
	return s.link[:n]
}

// readAt returns up to length bytes of a file. They are valid until the next read.
func (s *processScanner) readAt(fd int, offset, length uint64) []byte {
	n, _ := syscall.Pread(fd, s.buf[:min(length, chunk)], int64(offset))
	return s.buf[:max(n, 0)]
}

func (s *processScanner) readStart(pid []byte, name string) []byte {
	fd := s.open(pid, name)
	defer closeAll(fd)
	return s.readAt(fd, 0, chunk)
}

// sendList sends a file in as many frames as it takes.
func (s *processScanner) sendList(pid []byte, name string) {
	fd := s.open(pid, name)
	defer closeAll(fd)
	for offset := uint64(0); offset < maxListBytes; {
		data := s.readAt(fd, offset, chunk)
		if len(data) == 0 {
			return
		}
		s.out.send(agent.Process, name, data)
		offset += uint64(len(data))
	}
}

// isGo reports whether a process's executable has the section in which Go's linker puts the build information. It
// reads 64-bit ELF files; see elf(5).
func (s *processScanner) isGo(pid []byte) bool {
	const (
		headerSize                     = 64 // of the file, and of a section
		shoffAt, shstrndxAt            = 40, 62
		sectionOffsetAt, sectionSizeAt = 24, 32
	)
	fd := s.open(pid, "exe")
	defer closeAll(fd)
	order := binary.NativeEndian
	header := s.readAt(fd, 0, headerSize)
	if len(header) < headerSize || string(header[:5]) != "\x7fELF\x02" {
		return false
	}
	section := s.readAt(fd, order.Uint64(header[shoffAt:])+headerSize*uint64(order.Uint16(header[shstrndxAt:])),
		headerSize)
	if len(section) < headerSize {
		return false
	}
	names := s.readAt(fd, order.Uint64(section[sectionOffsetAt:]), order.Uint64(section[sectionSizeAt:]))
	return bytes.Contains(names, []byte(".go.buildinfo\x00"))
}
