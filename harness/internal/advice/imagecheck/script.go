package imagecheck

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/tuning"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
	"github.com/cgrouplab/cgrouplab/harness/internal/run/runtimes"
)

// whyAScriptMayGoOn says why the programs that were checked may only be a first step, such as a migration, or returns
// "". That is so if a shell is still waiting, and they are not the last program of its script.
func (c *Check) whyAScriptMayGoOn(ctx context.Context, limited *result.Record) (string, error) {
	running := slices.DeleteFunc(slices.Clone(limited.Containers[0].Programs), func(p result.Program) bool {
		return !p.Running
	})
	for _, shell := range running {
		if !keptRunning(limited) || !tuning.IsShell(shell.Name) {
			continue
		}
		script := shell.ShellText
		if shell.Script != "" {
			b := c.newCase("read "+shell.Name+" script", "", c.Memory)
			b.SetEntrypoint([]string{cmp.Or(shell.Path, shell.Name)})
			b.SetArgs([]string{"-c", printFile, shell.Script})
			r, err := c.RunCase(ctx, b)
			if err != nil {
				return "", err
			}
			script = r.Containers[0].Output
		}
		if !isAtItsLastProgram(script, running) {
			return fmt.Sprintf("%s was still running, and may start another program later; raise --duration, or have "+
				"it start the last one with exec", cmp.Or(shell.Script, "its start script")), nil
		}
	}
	return "", nil
}

// printFile needs no program but the shell.
const printFile = `while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; done <"$0"`

// isAtItsLastProgram reports whether only the last command of a script can have started one of the running programs.
func isAtItsLastProgram(script string, running []result.Program) bool {
	commands := tuning.ProgramsInScript(script)
	return len(commands) > 0 && slices.ContainsFunc(running, func(p result.Program) bool {
		starts := func(words []string) bool {
			if p.Script != "" {
				return slices.ContainsFunc(words, func(word string) bool {
					return path.Base(word) == path.Base(p.Script)
				})
			}
			return path.Base(words[0]) == p.Name || runtimes.Of(p) != "" && tuning.RuntimeOf(words[0]) == runtimes.Of(p)
		}
		return slices.IndexFunc(commands, starts) == len(commands)-1
	})
}
