package render

// A Format is a way to write a report.
type Format string

// The formats.
const (
	Text       Format = "text"
	Markdown   Format = "markdown"
	CSV        Format = "csv"
	JSON       Format = "json"
	JUnit      Format = "junit"
	HTML       Format = "html"
	Transcript Format = "transcript"
	SVG        Format = "svg"
	PNG        Format = "png"
	GitHub     Format = "github"
)

// A Style says how a report for people looks.
type Style struct {
	Color bool
	// Bare leaves out each lab's title and text, for a page that has its own.
	Bare bool
	// Full gives each case on each host a row of its own, and shows every detail of the hosts.
	Full bool
	// Width is that of the terminal, or 0 if the output goes elsewhere.
	Width int
}
