package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/cgrouplab/cgrouplab/harness/internal/redact"
	"github.com/cgrouplab/cgrouplab/harness/internal/report"
	"github.com/cgrouplab/cgrouplab/harness/internal/report/render"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

// interactive reports whether w is a terminal that takes colour and redrawing.
func interactive(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// A console is standard error: messages and progress. A terminal gets a status
// line that is redrawn in place; anything else gets a line for each run.
type console struct {
	// maskers take secrets out of logged messages. They are all added before any case runs.
	maskers []*redact.Masker

	out  io.Writer
	live bool

	mu          sync.Mutex
	done, total int
	current     string
	since       time.Time
}

func newConsole(out io.Writer) *console { return &console{out: out, live: interactive(out)} }

func (c *console) printf(format string, args ...any) {
	c.print(render.Indent("", fmt.Sprintf(format, args...)))
}

// print writes lines above the status line.
func (c *console) print(lines string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f, ok := c.out.(*os.File); ok && c.live {
		lines = "\r\x1b[K" + lines
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && c.total > 0 {
			elapsed := time.Since(c.since)
			spinner := `|/-\`[elapsed/(250*time.Millisecond)%4]
			status := fmt.Sprintf("%c %d of %d, %v  %s", spinner, c.done, c.total,
				elapsed.Truncate(time.Second), c.current)
			lines += runewidth.Truncate(render.Printable(status), width-1, "")
		}
	}
	_, _ = io.WriteString(c.out, lines) // there is nowhere else to complain
}

// track starts showing the progress of total runs, until stop is called.
func (c *console) track(total int) (stop func()) {
	c.update(func() { c.done, c.total, c.since = 0, total, time.Now() })
	quit := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for c.live {
			select {
			case <-quit:
				return
			case <-time.After(250 * time.Millisecond):
				c.print("")
			}
		}
	})
	return func() {
		close(quit)
		ticking.Wait()
		c.update(func() { c.total = 0 })
		c.print("")
	}
}

func (c *console) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *console) started(name string) { c.update(func() { c.current = name }) }

// finished shows a record. On a terminal, only a run that did not simply pass gets a line.
func (c *console) finished(r *result.Record) {
	if !r.Summary {
		c.update(func() { c.done++ })
	}
	var lines strings.Builder
	bad := (r.Verdict == result.Fail || r.Verdict == result.Error) && !r.Provisional
	if !c.live || bad || r.Cautions != nil {
		verdict := render.Style{Color: c.live}.Paint(report.ColorOf(r.Verdict), fmt.Sprintf("%-9s", r.Verdict))
		fmt.Fprintf(&lines, "%s %s\n", verdict, render.Printable(report.Name(r)))
	}
	if reason, _, _ := strings.Cut(r.Reason, "\n"); bad || r.Verdict == result.Skip && !c.live {
		lines.WriteString(render.Indent("          ", reason))
	}
	for _, caution := range r.Cautions {
		if !r.Summary {
			lines.WriteString(render.Indent("caution:  ", caution))
		}
	}
	for _, container := range r.Containers {
		for _, warning := range container.Warnings {
			lines.WriteString(render.Indent("warning:  ", r.Host.Engine+": "+warning))
		}
	}
	c.print(lines.String())
}

// Write prints whole lines above the status line.
func (c *console) Write(lines []byte) (int, error) {
	c.print(string(lines))
	return len(lines), nil
}

// terminalWidth returns the columns of the terminal that a writer leads to, or 0.
func terminalWidth(w io.Writer) int {
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			return width
		}
	}
	return 0
}
