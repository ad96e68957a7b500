package result

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine bounds one record.
const maxLine = 64 << 20

// A Reader reads stored records a few at a time, so that their number does not matter.
type Reader struct {
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Warn is told of a record that a crash cut off.
	Warn func(format string, args ...any)

	seen map[[16]byte]bool
}

// Read calls each for every record in the files, or in the .jsonl files of the
// directories. A record that is in two of them is read once.
func (r *Reader) Read(paths []string, each func(*Record) error) error {
	r.seen = map[[16]byte]bool{}
	for _, path := range paths {
		files, err := filesIn(path)
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := r.readFile(file, each); err != nil {
				return err
			}
		}
	}
	return nil
}

// filesIn returns a directory's own files of records or, if it has none, those of
// the directories below it.
func filesIn(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	var own, below []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir() || !strings.EqualFold(filepath.Ext(name), ".jsonl"):
		case strings.Contains(name, "/"):
			below = append(below, filepath.Join(path, name))
		default:
			own = append(own, filepath.Join(path, name))
		}
		return err
	})
	switch {
	case own != nil:
		return own, nil
	case err == nil && below == nil:
		return nil, fmt.Errorf("%s holds no records; name a directory that run --out wrote, or a %s", path, FileName)
	}
	return below, err
}

func (r *Reader) readFile(name string, each func(*Record) error) error {
	in := r.Stdin
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		in = f
	}
	scanner := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLine)
	number, records := 0, 0
	for line := range parseLines(scanner) {
		number++
		err := line.err
		switch {
		case len(line.text) == 0:
			continue
		case errors.Is(err, errCutOff) && (records > 0 || len(line.text) > 1): // a lone { begins indented JSON
			r.Warn("%s:%d: %v, and is left out", name, number, err)
			continue
		case errors.Is(err, errCutOff):
			err = errors.New("this is indented JSON; records are JSON, one to a line, as cgrouplab run writes them")
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
		records++
		if !r.seen[line.id] {
			r.seen[line.id] = true
			if err := each(line.record); err != nil {
				return err
			}
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s:%d: the line is longer than %d MiB, so it is no record", name, number+1, maxLine>>20)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case records == 0:
		return fmt.Errorf("%s holds no records; name a %s that cgrouplab run wrote", name, FileName)
	}
	return nil
}

// A parsedLine is one line of a file, and the record or the error that it gave.
type parsedLine struct {
	text   []byte
	id     [16]byte
	record *Record
	err    error
}

// batchSize is about how many bytes of lines are parsed at once.
const batchSize = 1 << 20

// parseLines yields every line in order. Decoding takes most of a report's time, so it is spread over the CPUs.
func parseLines(scanner *bufio.Scanner) iter.Seq[parsedLine] {
	return func(yield func(parsedLine) bool) {
		for more := true; more; {
			var batch []parsedLine
			for size := 0; size < batchSize && more; size += len(scanner.Bytes()) + minLineCost {
				more = scanner.Scan()
				if more {
					batch = append(batch, parsedLine{text: bytes.Clone(bytes.TrimSpace(scanner.Bytes()))})
				}
			}
			parseAll(batch)
			for _, line := range batch {
				if !yield(line) {
					return
				}
			}
		}
	}
}

// minLineCost keeps a batch of very short lines small.
const minLineCost = 256

func parseAll(batch []parsedLine) {
	var parsing sync.WaitGroup
	workers := runtime.GOMAXPROCS(0)
	for first := range workers {
		parsing.Go(func() {
			for i := first; i < len(batch); i += workers {
				line := &batch[i]
				sum := sha256.Sum256(line.text)
				line.id = [16]byte(sum[:])
				line.record, line.err = parse(line.text)
			}
		})
	}
	parsing.Wait()
}

var errCutOff = errors.New("the record is cut off, as after a crash")

func parse(line []byte) (*Record, error) {
	var record Record
	err := json.Unmarshal(line, &record)
	const start = `{"version":`
	switch {
	case record.Version > Version:
		return nil, fmt.Errorf("the record is of version %d, and this cgrouplab reads up to %d; upgrade it",
			record.Version, Version)
	case err != nil && strings.HasPrefix(start, string(line[:min(len(line), len(start))])) &&
		errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF):
		return nil, errCutOff
	case err != nil:
		return nil, fmt.Errorf("%.40q is no record (%w); records are JSON, one to a line, as cgrouplab run writes them",
			line, err)
	case record.Version < 1 || record.Lab == "" || !slices.Contains(Verdicts, record.Verdict):
		return nil, fmt.Errorf("%.40q is no record: it lacks a version, a lab or a known verdict", line)
	}
	return &record, nil
}
