package yamlfile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/yamlfile"
)

type rule struct {
	Status []int             `yaml:"status"`
	Wait   yamlfile.Duration `yaml:"wait"`
	Else   *rule             `yaml:"else"`
}

type switches struct {
	Strict bool `yaml:"strict"`
}

type document struct {
	Name     string            `yaml:"name"`
	Rules    []rule            `yaml:"rules"`
	Labels   map[string]string `yaml:"labels"`
	Switches switches          `yaml:",inline"`
}

const sample = `---
name:
strict: Yes
labels: {zip: 01234, country: no, version: 1.10}
rules:
  - &slow
    status: [429, 503]
    wait: 5 min
  - <<: *slow
    status: 500
---
`

func TestDecode(t *testing.T) {
	got := document{Name: "default"}
	file, err := yamlfile.Decode("f.yaml", []byte(sample), &got)
	require.NoError(t, err)
	wait := yamlfile.Duration(5 * time.Minute)
	require.Equal(t, document{
		Name: "default", Switches: switches{Strict: true},
		Labels: map[string]string{"zip": "01234", "country": "no", "version": "1.10"},
		Rules:  []rule{{Status: []int{429, 503}, Wait: wait}, {Status: []int{500}, Wait: wait}},
	}, got)

	require.EqualError(t, file.Errorf("rules.1.status", "is odd"), "f.yaml:10: rules.1.status: is odd")
	require.EqualError(t, file.Errorf("rules.1.else.wait", "is missing"), "f.yaml:9: rules.1.else.wait: is missing")
	require.EqualError(t, file.Errorf("other", "is missing"), "f.yaml: other: is missing")
}

var mistakes = map[string]string{
	"\nnames: x":                    `f.yaml:2: unknown key "names"; did you mean "name"?`,
	"Name: x":                       `did you mean "name"?`,
	"rules:\n- timeout: 1s":         `f.yaml:2: rules.0: unknown key "timeout"; check its indentation, or use one of else, status, wait`,
	"name: a\nname: b":              `f.yaml:2: "name" is already set on line 1`,
	"labels:\n  a: 1\n  a: 2":       `f.yaml:3: labels: "a" is already set on line 2`,
	"rules:\n- wait: 30":            `f.yaml:2: rules.0.wait: "30" needs a unit`,
	"rules:\n- status: [1, SECRET]": "f.yaml:2: rules.0.status.1: expected a whole number",
	"strict: SECRET\nrules: {a: b}": "f.yaml:1: strict: expected true or false\nf.yaml:2: rules: expected a list",
	"name: [SECRET]":                "f.yaml:1: name: expected a single value",
	"name:SECRET":                   "f.yaml:1: expected keys with values",
	"{name:SECRET}":                 `write "name: value"`,
	"name: *SECRET":                 "f.yaml:1: not valid YAML: an alias without an anchor",
	"name: !SECRET":                 "f.yaml:1: name: put quotes around",
	"name: &SECRET":                 "f.yaml:1: name: put quotes around",
	"name: @SECRET":                 "f.yaml:1: not valid YAML",
	"labels:\n\ta: b":               "f.yaml:2: not valid YAML: a tab in the indentation",
	"name: \"SECRET\nstrict: true":  "that begins on line 1",
	"name:\u00a0a\nstrict: true":    "line 1 has a no-break space",
	"```yaml\nname: a\n```":         "f.yaml:1: not valid YAML: a Markdown fence",
	"name: a\n---\nname: b":         "f.yaml:2: a second document",
	"\nname: caf\xe9":               "f.yaml:2: not UTF-8",
	"rules: [&r {else: *r}]":        "alias",
	"labels: &l {<<: [*l, *l]}":     "alias",
}

func TestMistakesNameTheirLineAndNoValue(t *testing.T) {
	for text, want := range mistakes {
		_, err := yamlfile.Decode("f.yaml", []byte(text), &document{})
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "SECRET")
	}
}

func TestOptions(t *testing.T) {
	options := yamlfile.Options{
		Expand: func(s string) (string, error) {
			return strings.NewReplacer("${CODE}", "429", "${ODD}", "a\n]: #", "${WAIT:-1s}", "1s").Replace(s), nil
		},
		Skip: []string{"strict"},
	}
	var got document
	_, err := options.Decode("f.yaml", []byte("name: ${ODD}\nstrict: [1]\nrules: [{status: [${CODE}], wait: ${WAIT:-1s}}]"), &got)
	require.NoError(t, err)
	require.Equal(t, document{Name: "a\n]: #", Rules: []rule{{Status: []int{429}, Wait: yamlfile.Duration(time.Second)}}}, got)
}

func FuzzDecode(f *testing.F) {
	f.Add(sample)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := yamlfile.Decode("f.yaml", []byte(text), &document{}); err != nil {
			require.Regexp(t, `^f\.yaml:`, err.Error())
		}
	})
}
