package tuning

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/cgrouplab/cgrouplab/harness/internal/advice/finding"
)

// maxStatements bounds the work on one script, whose loops and functions can repeat a statement.
const maxStatements = 2000

// unknownText stands for the output of a command, or for a calculation.
const unknownText = "$(...)"

// A shell follows the variables and the commands of a script, and runs nothing. It decides a test of known variables,
// and otherwise takes every branch.
type shell struct {
	at        finding.Place
	env       map[string]Variable
	functions map[string]*syntax.Stmt
	commands  []command
	// unread describes each part of the script that may set variables or start programs in a way that cannot be known.
	unread            []string
	depth, statements int
}

// A branch says how a statement is reached.
type branch struct{ isUncertain, inBackground, inEndlessLoop bool }

// commandsInScript returns nil for a script that does not parse.
func commandsInScript(script Word, env map[string]Variable, depth int) []command {
	if len(script.Text) > maxScriptLength {
		return nil
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script.Text), "")
	if err != nil {
		return nil
	}
	sh := &shell{at: script.At, env: map[string]Variable{}, functions: map[string]*syntax.Stmt{}, depth: depth}
	maps.Copy(sh.env, env)
	sh.follow(branch{}, file.Stmts...)
	if len(sh.commands) > 0 {
		sh.commands[0].unread = append(sh.commands[0].unread, sh.unread...)
	}
	return sh.commands
}

func (sh *shell) follow(b branch, statements ...*syntax.Stmt) {
	for _, statement := range statements {
		if sh.statements++; sh.statements > maxStatements {
			sh.noteUnread("the rest of a very long script")
			return
		}
		b := b
		b.inBackground = b.inBackground || statement.Background
		sh.followCommand(b, statement.Cmd)
	}
}

func (sh *shell) noteUnread(what string) {
	if !slices.Contains(sh.unread, what) {
		sh.unread = append(sh.unread, what)
	}
}

func (sh *shell) followCommand(b branch, cmd syntax.Command) {
	uncertain := b
	uncertain.isUncertain = true
	switch c := cmd.(type) {
	case *syntax.CallExpr:
		sh.call(b, c)
	case *syntax.DeclClause:
		sh.assign(b, c.Args)
	case *syntax.FuncDecl:
		if c.Name != nil {
			sh.functions[c.Name.Value] = c.Body
		}
	case *syntax.Block:
		sh.follow(b, c.Stmts...)
	case *syntax.Subshell:
		outer := maps.Clone(sh.env)
		sh.follow(b, c.Stmts...)
		sh.env = outer
	case *syntax.BinaryCmd:
		switch c.Op {
		case syntax.Pipe, syntax.PipeAll:
			sh.follow(branch{b.isUncertain, true, b.inEndlessLoop}, c.X)
			sh.follow(b, c.Y)
		case syntax.AndStmt:
			sh.followIf(b, []*syntax.Stmt{c.X}, func(b branch) { sh.follow(b, c.Y) }, nil)
		default:
			sh.followIf(b, []*syntax.Stmt{c.X}, func(branch) {}, func(b branch) { sh.follow(b, c.Y) })
		}
	case *syntax.IfClause:
		sh.followIf(b, c.Cond, func(b branch) { sh.follow(b, c.Then...) }, func(b branch) {
			if c.Else != nil {
				sh.followCommand(b, c.Else)
			}
		})
	case *syntax.CaseClause:
		for _, item := range c.Items {
			sh.follow(uncertain, item.Stmts...)
		}
	case *syntax.WhileClause:
		sh.follow(b, c.Cond...)
		sh.follow(branch{true, b.inBackground, true}, c.Do...)
	case *syntax.ForClause:
		sh.followLoop(b, c)
	}
}

// followIf takes the branch that a condition chooses, or both. otherwise is nil after &&, where a command that is no
// test is taken to succeed.
func (sh *shell) followIf(b branch, condition []*syntax.Stmt, then, otherwise func(branch)) {
	holds, isKnown, isTest := true, true, false
	if len(condition) > 0 {
		holds, isKnown, isTest = sh.test(condition[len(condition)-1])
		sh.follow(b, condition...)
	}
	b.isUncertain = b.isUncertain || !isKnown && (isTest || otherwise != nil)
	if holds || !isKnown {
		then(b)
	}
	if otherwise != nil && (!holds || !isKnown) {
		otherwise(b)
	}
}

// test decides a test for an empty or an equal text. A variable that is not given is taken to be empty.
func (sh *shell) test(statement *syntax.Stmt) (holds, isKnown, isTest bool) {
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	if _, isDoubled := statement.Cmd.(*syntax.TestClause); !isCall || len(call.Args) == 0 ||
		call.Args[0].Lit() != "[" && call.Args[0].Lit() != "test" {
		return false, false, isDoubled
	}
	var words []string
	for _, arg := range call.Args[1:] {
		text, err := expand.Literal(sh.config(), arg)
		if err != nil || strings.Contains(text, "$") {
			return false, false, true
		}
		if text != "]" {
			words = append(words, text)
		}
	}
	switch {
	case len(words) == 2 && (words[0] == "-z" || words[0] == "-n"):
		holds = (words[1] == "") == (words[0] == "-z")
	case len(words) == 3 && oneOf("= == !=")(words[1]):
		holds = (words[0] == words[2]) == (words[1] != "!=")
	default:
		return false, false, true
	}
	return holds != statement.Negated, true, true
}

func (sh *shell) followLoop(b branch, loop *syntax.ForClause) {
	list, isList := loop.Loop.(*syntax.WordIter)
	if !isList {
		sh.follow(branch{true, b.inBackground, true}, loop.Do...)
		return
	}
	for _, item := range list.Items {
		for _, value := range sh.fields(item) {
			sh.env[list.Name.Value] = Variable{value.Text, !value.isUnknown(), value.At}
			sh.follow(branch{b.isUncertain, b.inBackground, b.inEndlessLoop || value.isUnknown()}, loop.Do...)
		}
	}
}

func (sh *shell) call(b branch, call *syntax.CallExpr) {
	cmd := command{inBackground: b.inBackground}
	for _, arg := range call.Args {
		cmd.words = append(cmd.words, sh.fields(arg)...)
	}
	if len(cmd.words) == 0 {
		sh.assign(b, call.Assigns)
		return
	}
	switch name := cmd.words[0].Text; {
	case name == "unset" && !b.isUncertain:
		for _, variable := range cmd.words[1:] {
			delete(sh.env, variable.Text)
		}
	case name == "." || name == "source" || name == "eval":
		sh.noteUnread(fmt.Sprintf("what %.60s sets", strings.Join(textsOf(cmd.words), " ")))
	case sh.functions[name] != nil:
		sh.follow(b, sh.functions[name])
	case !isBuiltin(name):
		outer := maps.Clone(sh.env)
		sh.assign(branch{}, call.Assigns)
		cmd.env, sh.env = sh.env, outer
		sh.commands = append(sh.commands, commandsIn(cmd, sh.depth)...)
		if b.inBackground && b.inEndlessLoop {
			sh.noteUnread("how many programs a loop starts")
		}
	}
}

// assign makes a variable unknown if its assignment may not be reached. Flags that it had still count.
func (sh *shell) assign(b branch, assigns []*syntax.Assign) {
	for _, a := range assigns {
		if a.Name == nil && a.Value != nil && a.Value.Lit() == "" {
			sh.noteUnread("what export sets")
		}
		if a.Name == nil || a.Value == nil {
			continue
		}
		name, old := a.Name.Value, sh.env[a.Name.Value]
		parts, at := sh.markUnknown(a.Value.Parts)
		text, err := expand.Literal(sh.config(), &syntax.Word{Parts: parts})
		if a.Append {
			text = old.Text + text
		}
		switch {
		case b.isUncertain && strings.HasPrefix(old.Text, "-") && len(old.Text) < maxScriptLength:
			text, at = old.Text+" $"+name, old.At
		case b.isUncertain || err != nil || len(text) > maxScriptLength:
			text = "$" + name
		}
		sh.env[name] = Variable{text, !strings.Contains(text, "$"), at}
	}
}

func (sh *shell) fields(word *syntax.Word) []Word {
	parts, at := sh.markUnknown(word.Parts)
	texts, err := expand.Fields(sh.config(), &syntax.Word{Parts: parts})
	if err != nil {
		texts = []string{unknownText}
	}
	words := Words(texts...)
	for i := range words {
		words[i].At = at
	}
	return words
}

func (sh *shell) config() *expand.Config {
	return &expand.Config{Env: expand.FuncEnviron(func(name string) string {
		if v, isSet := sh.env[name]; isSet && !v.Known && !strings.Contains(v.Text, "$") {
			return "$" + name
		}
		return sh.env[name].Text
	})}
}

// markUnknown replaces each part of a word that cannot be known here with a text that has a dollar sign. It also
// returns the place of the last variable in the word, or else that of the script.
func (sh *shell) markUnknown(parts []syntax.WordPart) ([]syntax.WordPart, finding.Place) {
	parts, at := slices.Clone(parts), sh.at
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.DblQuoted:
			inner, innerAt := sh.markUnknown(part.Parts)
			if parts[i] = (&syntax.DblQuoted{Parts: inner}); innerAt != sh.at {
				at = innerAt
			}
		case *syntax.ParamExp:
			if part.Param == nil {
				parts[i] = &syntax.Lit{Value: unknownText}
			} else if v, isSet := sh.env[part.Param.Value]; isSet {
				at = v.At
			} else if part.Exp == nil { // the image may set it
				parts[i] = &syntax.Lit{Value: "${" + part.Param.Value + "}"}
			}
		case *syntax.CmdSubst, *syntax.ArithmExp, *syntax.ProcSubst, *syntax.ExtGlob:
			parts[i] = &syntax.Lit{Value: unknownText}
		}
	}
	return parts, at
}
