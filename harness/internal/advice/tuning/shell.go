package tuning

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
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
}

var (
	isShell = oneOf("sh ash dash bash zsh")
	// A wrapper runs the command that follows its own arguments.
	wrapper = regexp.MustCompile(`^(exec|env|tini|tini-static|dumb-init|catatonit|gosu|su-exec|setpriv|nice|nohup|` +
		`timeout|taskset|numactl|stdbuf|busybox|poetry|pipenv|uv|ddtrace-run|opentelemetry-instrument|` +
		`(docker-|__cacert_)?entrypoint(\.sh)?)$`)
	isBuiltin = oneOf(": . [ cd echo eval exit export false printf return set shift sleep source test trap true " +
		"ulimit umask unset wait")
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
			return command{cmd.words[i:], env, cmd.inBackground}
		}
	}
	if cmd.words[0].Text == "exec" {
		cmd.words = cmd.words[1:]
	}
	return command{cmd.words, env, cmd.inBackground}
}

// A shell follows the variables of a script. It takes every branch, and runs nothing.
type shell struct {
	at  finding.Place
	env map[string]Variable
}

// commandsInScript returns nil for a script that does not parse.
func commandsInScript(script Word, env map[string]Variable, depth int) []command {
	if len(script.Text) > maxScriptLength {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script.Text), "")
	if err != nil {
		return nil
	}
	sh := shell{script.At, map[string]Variable{}}
	maps.Copy(sh.env, env)
	var commands []command
	var backgroundUntil uint
	syntax.Walk(file, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Stmt:
			if n.Background {
				backgroundUntil = max(backgroundUntil, n.End().Offset())
			}
		case *syntax.DeclClause:
			sh.assign(n.Args)
			return false
		case *syntax.CallExpr:
			if cmd, isProgram := sh.call(n); isProgram {
				cmd.inBackground = n.Pos().Offset() < backgroundUntil
				commands = append(commands, commandsIn(cmd, depth)...)
			}
			return false
		}
		return true
	})
	return commands
}

func (sh shell) call(call *syntax.CallExpr) (cmd command, isProgram bool) {
	if len(call.Args) == 0 {
		sh.assign(call.Assigns)
		return cmd, false
	}
	for _, arg := range call.Args {
		cmd.words = append(cmd.words, sh.fields(arg)...)
	}
	if len(cmd.words) > 0 && cmd.words[0].Text == "unset" {
		for _, name := range cmd.words[1:] {
			delete(sh.env, name.Text)
		}
	}
	own := shell{sh.at, maps.Clone(sh.env)}
	own.assign(call.Assigns)
	cmd.env = own.env
	return cmd, len(cmd.words) > 0 && !isBuiltin(cmd.words[0].Text)
}

func (sh shell) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		if a.Name == nil || a.Value == nil {
			continue
		}
		at := sh.markUnknown(a.Value.Parts)
		text, err := expand.Literal(sh.config(), a.Value)
		if a.Append {
			text = sh.env[a.Name.Value].Text + text
		}
		if err != nil || len(text) > maxScriptLength {
			text = "$" + a.Name.Value
		}
		sh.env[a.Name.Value] = Variable{text, !strings.Contains(text, "$"), at}
	}
}

func (sh shell) fields(word *syntax.Word) []Word {
	at := sh.markUnknown(word.Parts)
	texts, err := expand.Fields(sh.config(), word)
	if err != nil {
		texts = []string{"$?"}
	}
	words := Words(texts...)
	for i := range words {
		words[i].At = at
	}
	return words
}

func (sh shell) config() *expand.Config {
	return &expand.Config{Env: expand.FuncEnviron(func(name string) string {
		if v, isSet := sh.env[name]; isSet && !v.Known && !strings.Contains(v.Text, "$") {
			return "$" + name
		}
		return sh.env[name].Text
	})}
}

// markUnknown replaces each part of a word that cannot be known here with a text that has a dollar sign. It returns the
// place of the last variable in the word, or else that of the script.
func (sh shell) markUnknown(parts []syntax.WordPart) finding.Place {
	at := sh.at
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			if inner := sh.markUnknown(part.Parts); inner != sh.at {
				at = inner
			}
		case *syntax.ParamExp:
			if v, isSet := sh.env[part.Param.Value]; isSet {
				at = v.At
			} else if part.Exp == nil { // the image may set it
				parts[i] = &syntax.Lit{Value: "$" + part.Param.Value}
			}
		case *syntax.CmdSubst, *syntax.ArithmExp, *syntax.ProcSubst, *syntax.ExtGlob:
			parts[i] = &syntax.Lit{Value: "$?"}
		}
	}
	return at
}
