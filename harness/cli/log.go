package cli

import (
	"context"
	"log/slog"
)

// A logHandler writes to the console. Messages for the user are printed as they are. Debug messages are printed with
// their attributes, and only under --verbose.
type logHandler struct {
	slog.Handler // of debug messages
	console      *console
}

func newLogger(c *console, verbose *bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: verbosity{verbose}, ReplaceAttr: dropNilError}
	return slog.New(logHandler{slog.NewTextHandler(c, options), c})
}

func (h logHandler) Handle(ctx context.Context, r slog.Record) error {
	if r.Level < slog.LevelInfo {
		return h.Handler.Handle(ctx, r)
	}
	for _, masker := range h.console.maskers {
		r.Message = masker.Text(r.Message)
	}
	h.console.printf("%s", r.Message)
	return nil
}

// verbosity follows the flag, which is parsed after the logger is made.
type verbosity struct{ verbose *bool }

func (v verbosity) Level() slog.Level {
	if *v.verbose {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

func dropNilError(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == "error" && attr.Value.Any() == nil {
		return slog.Attr{}
	}
	return attr
}
