package redact

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/cgrouplab/cgrouplab/harness/internal/metric"
	"github.com/cgrouplab/cgrouplab/harness/internal/result"
)

func TestGuessing(t *testing.T) {
	for _, test := range [][3]string{
		{"API_TOKEN", "x", "***"},
		{"db.password", "a b", "***"},
		{"accessKey", "x", "***"},
		{"PRIVATEKEY", "x", "***"},
		{"DB_PW", "x", "***"},
		{"DB_PASSWORD", "123456", "***"},
		{"GH_PAT", "x", "***"},
		{"JWT", "x", "***"},
		{"CHAT_WEBHOOK_URL", "https://chat.example/x", "***"},
		{"--password", "a b", "***"},
		{"DB", "postgres://me:pa#ss@db/x", "postgres://me:***@db/x"},
		{"DB", "amqp://me:a/b@db/x", "amqp://me:***@db/x"},
		{"DB", "redis://:x@db/0", "redis://:***@db/0"},
		{"DB", "root:s3cr3t@tcp(db:3306)/x", "root:***@tcp(db:3306)/x"},
		{"DB", "a://u:x@h1,a://u:y@h2", "a://u:***@h1,a://u:***@h2"},
		{"DB", "host=db password=s3cr3t", "host=db password=***"},
		{"DB", "Server=x;Password=y;Pooling=true", "Server=x;Password=***;Pooling=true"},
		{"GIT", "https://x@git.example/y", "https://***@git.example/y"},
		{"JSON", `{"db":{"user":"u","password":"x"}}`, `{"db":{"user":"u","password":"***"}}`},
		{"", "OPTS=-Ddb.password=x -Xmx1g", "OPTS=-Ddb.password=*** -Xmx1g"},
		{"", "http://app:80/?q=1&access_token=x&sig=y", "http://app:80/?q=1&access_token=***&sig=***"},
		{"", "curl -H 'Authorization: Bearer x' -u me:y", "curl -H 'Authorization: Bearer ***' -u me:***"},
		{"", "redis-server --requirepass 'a b' --maxmemory 100000",
			"redis-server --requirepass '***' --maxmemory 100000"},
		{"", "mysql -h db -px && redis-cli -a y", "mysql -h db -p*** && redis-cli -a ***"},
		{"MAX_TOKENS", "100000", "100000"},
		{"KEYBOARD", "us", "us"},
		{"PASSWORD_FILE", "/run/secrets/db", "/run/secrets/db"},
		{"GODEBUG", "gctrace=1", "gctrace=1"},
		{"URL", "http://app:8080/users/@me", "http://app:8080/users/@me"},
		{"", "db:5@sha256:ab --tls-key /tls.key -u 1000:1000", "db:5@sha256:ab --tls-key /tls.key -u 1000:1000"},
	} {
		if got := ReplaceGuesses(test[0], test[1], func(_, _ string) string { return Mask }); got != test[2] {
			t.Errorf("%s=%s gives %s", test[0], test[1], got)
		}
	}
}

func TestAValueFromOutsideIsMaskedHoweverItIsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		secret := "Q"
		for range 1 + random.IntN(12) {
			secret += string(`'"\ $&<=:/@z9`[random.IntN(13)]) + "Q"
		}
		m := New(Outside(map[string]string{"ANY": secret}))
		inJSON, _ := json.Marshal(secret)
		for _, text := range []string{secret, strconv.Quote(secret), shellescape.Quote("A=" + secret), string(inJSON)} {
			if got := m.Text("before " + text + " after"); strings.Contains(got, "Q") {
				t.Fatalf("%s gives %s", text, got)
			}
		}
	}
}

func TestASecretThatWasCutInTwoIsMasked(t *testing.T) {
	m := New(Outside(map[string]string{"ANY": "first-half-second-half"}))
	if got := m.Text("a first-ha\n[9 bytes left out]\nond-half b"); got != "a ***\n[9 bytes left out]\n*** b" {
		t.Errorf("got %q", got)
	}
}

func TestMaskingChangesNoResult(t *testing.T) {
	secrets := Outside(map[string]string{
		"HOST": "db", "STATE": "running", "CACHE": "memory", "HEAP": "-Xmx1g", "N": "64",
	})
	m := New(append(secrets, Secret{Value: "token-a", InMatrix: true}, Secret{Value: "token-b", InMatrix: true}))
	r := &result.Record{
		Case: "db", Verdict: result.Pass, Params: map[string]string{"a": "token-a", "b": "token-b"},
		Observed:   metric.Values{"outcome": metric.Str("running"), "pids": metric.Num(64)},
		Columns:    []result.Column{{Heading: "Peak memory", Expr: "memory_peak"}},
		Containers: []result.Container{{Name: "db", Output: "db dbx -Xmx1g 64"}},
	}
	before, _ := r.Line()
	got, _ := Copy(m, r).Line()
	want := strings.NewReplacer("token-a", "***1", "token-b", "***2", "db dbx", "$(HOST) dbx").Replace(string(before))
	if after, _ := r.Line(); string(got) != want || string(after) != string(before) {
		t.Errorf("got  %s\nwant %s\nand the original is now %s", got, want, after)
	}
}

func TestTheStoredResultsHoldNothingThatLooksLikeASecret(t *testing.T) {
	m := New(nil)
	err := new(result.Reader).Read([]string{"../../../results"}, func(r *result.Record) error {
		before, _ := r.Line()
		after, _ := Copy(m, r).Line()
		if i := strings.Index(string(after), Mask); string(before) != string(after) {
			t.Errorf("%s/%s is changed, at %.80s", r.Lab, r.Case, after[max(i-60, 0):])
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestFieldsThatAreMaskedInPart(t *testing.T) {
	m := New(append(Outside(map[string]string{"CONN": "outside-value"}), Guess("DB_PASSWORD", "db")...))
	got := Copy(m, &result.Record{
		Source:  result.Source{Args: []string{"outside-value"}},
		Images:  map[string]string{"outside-value/app": "sha256:1"},
		Columns: []result.Column{{Expr: `db.stdout == "db"`}},
	})
	if got.Source.Args[0] != "$(CONN)" || got.Images["$(CONN)/app"] != "sha256:1" ||
		got.Columns[0].Expr != `db.stdout == "***"` {
		t.Errorf("got %+v", got)
	}
	for text, want := range map[string]string{
		"postgres://app:$uperS3cret@db/x": "postgres://app:***@db/x", "-Dpassword=$2b$10$abc": "-Dpassword=***",
		"postgres://app:$PASSWORD@db/x": "postgres://app:$PASSWORD@db/x",
	} {
		if got := New(nil).Text(text); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
	if got := WithoutParts(`parsing "Hunter2"`, map[string]string{"S": "Hunter2Secret"}); got != `parsing "***"` {
		t.Errorf("got %s", got)
	}
}
