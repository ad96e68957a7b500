package result

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// FileName is the name of the records in a results directory.
const FileName = "runs.jsonl"

// Line returns the record as one line of JSON, newline included.
func (r *Record) Line() ([]byte, error) {
	var line bytes.Buffer
	enc := json.NewEncoder(&line)
	enc.SetEscapeHTML(false)
	err := enc.Encode(r)
	return line.Bytes(), err
}

// A Log is the runs.jsonl that a run appends to.
type Log struct {
	file *os.File
}

// Open opens the log in dir, making both if need be. Records that are already
// there stay, and other runs may append at the same time.
func Open(dir string) (*Log, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("%w; choose another directory with --out", err)
	}
	file, err := os.OpenFile(filepath.Join(dir, FileName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another directory with --out", err)
	}
	// A crash may have cut the last line off. Ending it keeps the next one whole.
	if info, statErr := file.Stat(); statErr == nil && info.Size() > 0 {
		last := []byte{0}
		if _, err = file.ReadAt(last, info.Size()-1); err == nil && last[0] != '\n' {
			_, err = file.WriteString("\n")
		}
	}
	return &Log{file}, err
}

// Append adds a record in one write, so that it survives the harness's death.
func (l *Log) Append(r *Record) error {
	line, err := r.Line()
	if err == nil {
		_, err = l.file.Write(line)
	}
	return err
}

// Path returns the name of the log's file.
func (l *Log) Path() string { return l.file.Name() }

// Close closes the log.
func (l *Log) Close() error { return l.file.Close() }
