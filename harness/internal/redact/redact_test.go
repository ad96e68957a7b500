package redact

import (
	"testing"

	"github.com/cgrouplab/cgrouplab/harness/internal/lab"
)

func TestMasking(t *testing.T) {
	for _, test := range [][3]string{
		{"API_TOKEN", "x", "***"},
		{"db.password", "a b", "***"},
		{"DB", "postgres://me:pa#ss@db/x", "postgres://me:***@db/x"},
		{"DB", "root:s3cr3t@tcp(db:3306)/x", "root:***@tcp(db:3306)/x"},
		{"DB", "host=db password=s3cr3t", "host=db password=***"},
		{"", "http://app:80/?q=1&access_token=s3cr3t", "http://app:80/?q=1&access_token=***"},
		{"KEYBOARD", "us", "us"},
		{"GODEBUG", "gctrace=1", "gctrace=1"},
		{"URL", "http://app:8080/users/@me", "http://app:8080/users/@me"},
	} {
		if got := Value(test[0], test[1]); got != test[2] {
			t.Errorf("%s=%s gives %s", test[0], test[1], got)
		}
	}
}

func TestSecretsInCommandsAreMasked(t *testing.T) {
	l, err := lab.Parse("test", []byte(`{version: 1, name: a, cases: [{name: a, image: a, expect: none,
  args: [sh, -c, "redis-server --requirepass 'swordfish' --maxmemory 100000"],
  env: {JAVA_TOOL_OPTIONS: -Dstore.password=changeit -Xmx1g},
  steps: [{load: {command: [pgbench, "postgres://me:hunter22@db"]}}]}]}`), lab.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := Masker(l.Cases[0])("", "swordfish changeit hunter22 100000"); got != "*** *** *** 100000" {
		t.Errorf("got %s", got)
	}
}
