package tuning

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxScriptLength is the longest argument or variable that Linux passes to a program, and maxShellDepth bounds shells
// within shells.
const (
	maxScriptLength = 128 << 10
	maxShellDepth   = 4
)

// A command is one program with its arguments and variables.
type command struct {
	words        []Word
	env          map[string]Variable
	inBackground bool
	// unread describes the parts of its script that could not be followed.
	unread []string
}

var (
	isShell = oneOf("sh ash dash bash zsh")
	// A wrapper runs the command that follows its own arguments.
	wrapper = regexp.MustCompile(`^(exec|env|tini|tini-static|dumb-init|catatonit|gosu|su-exec|setpriv|nice|nohup|` +
		`timeout|taskset|numactl|stdbuf|busybox|poetry|pipenv|uv|ddtrace-run|opentelemetry-instrument|` +
		`(docker-|__cacert_)?entrypoint(\.sh)?)$`)
	isBuiltin  = oneOf(": [ cd echo exit false printf return set shift sleep test trap true ulimit umask unset wait")
	assignment = regexp.MustCompile(`^\w+=`)
	runsScript = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
)

// IsShell reports whether an executable is a shell.
func IsShell(executable string) bool { return isShell(path.Base(executable)) }

// ShellArgs returns the text that a shell was given with -c, or else the file that it runs.
func ShellArgs(args []string) (text, file string) {
	isText := false
	for i, arg := range args {
		switch {
		case strings.HasPrefix(arg, "-"):
			isText = isText || runsScript.MatchString(arg)
		case i > 0 && strings.HasPrefix(args[i-1], "-") && strings.HasSuffix(args[i-1], "o"): // as in -eo pipefail
		case isText:
			return arg, ""
		default:
			return "", arg
		}
	}
	return "", ""
}

// ProgramsInScript returns the words of each command in a shell's script that starts a program, in their order.
func ProgramsInScript(script string) [][]string {
	var programs [][]string
	for _, cmd := range commandsInScript(Word{Text: script}, nil, 1) {
		programs = append(programs, textsOf(cmd.words))
	}
	return programs
}

func textsOf(words []Word) []string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = word.Text
	}
	return texts
}

// commandsIn returns the commands that a command comes down to, without wrappers and shells.
func commandsIn(cmd command, depth int) []command {
	cmd = cmd.unwrapped()
	if len(cmd.words) == 0 || depth == maxShellDepth {
		return []command{cmd}
	}
	// The image's entry point may be the shell.
	args := cmd.words
	if IsShell(args[0].Text) {
		args = args[1:]
	} else if args[0].Text != "-c" || len(args) != 2 || !strings.Contains(args[1].Text, " ") {
		return []command{cmd}
	}
	text, _ := ShellArgs(textsOf(args))
	if text == "" {
		return []command{cmd}
	}
	inner := commandsInScript(args[slices.Index(textsOf(args), text)], cmd.env, depth+1)
	for i := range inner {
		inner[i].inBackground = inner[i].inBackground || cmd.inBackground
	}
	if inner == nil {
		return []command{cmd}
	}
	return inner
}

// unwrapped returns the runtime or the shell that a wrapper runs, or else the command itself.
func (cmd command) unwrapped() command {
	if len(cmd.words) == 0 || !wrapper.MatchString(path.Base(cmd.words[0].Text)) {
		return cmd
	}
	env := map[string]Variable{}
	maps.Copy(env, cmd.env)
	for i, word := range cmd.words {
		// gosu is followed by a user, who may be called node or postgres.
		isUser := i > 0 && oneOf("gosu su-exec")(path.Base(cmd.words[i-1].Text))
		switch {
		case assignment.MatchString(word.Text):
			name, value, _ := strings.Cut(word.Text, "=")
			env[name] = Variable{value, !word.isUnknown(), word.At}
		case !isUser && (RuntimeOf(word.Text) != "" || IsShell(word.Text)):
			return command{cmd.words[i:], env, cmd.inBackground, nil}
		}
	}
	if cmd.words[0].Text == "exec" {
		cmd.words = cmd.words[1:]
	}
	return command{cmd.words, env, cmd.inBackground, nil}
}
