package manifest

import (
	"bytes"
	"os"
	"regexp"
	"slices"

	"github.com/compose-spec/compose-go/v2/dotenv"

	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// maxEnvFileSize bounds an env file. Linux passes no more than this to a program.
const maxEnvFileSize = 2 << 20

// ReadEnvFile reads variables from a file as Compose does.
func ReadEnvFile(path string) (map[string]string, error) {
	data, err := yamltree.ReadFile(path, maxEnvFileSize)
	if err != nil {
		return nil, err
	}
	variables, err := dotenv.ParseWithLookup(bytes.NewReader(data), os.LookupEnv)
	if err != nil {
		return nil, envFileError(path)
	}
	return variables, nil
}

// unreadableEnvFile matches the library's message about an env file, which goes on to quote the file.
var unreadableEnvFile = regexp.MustCompile(`failed to read (.+?): `)

// envFileError returns the error for an env file that does not parse. It gives the line and not its text, since that
// may be a secret. The library's own line is where it gave up, which for an unclosed quote is the end of the file.
func envFileError(path string) error {
	const maxSearched = 2000
	data, _ := yamltree.ReadFile(path, maxEnvFileSize) // without its text, the first line has to do
	lines := slices.Collect(bytes.Lines(data))
	good := min(len(lines), maxSearched)
	for ; good > 0; good-- {
		if _, err := dotenv.ParseWithLookup(bytes.NewReader(slices.Concat(lines[:good]...)), os.LookupEnv); err == nil {
			break
		}
	}
	return Position{path, good + 1}.Errorf(
		"this line of the env file cannot be read; write NAME=VALUE, and close any quote or ${ in it")
}
