package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The README's commands run as they are written, on free ports. Its go commands
// are this suite, the demo's test and the build in TestMain.
func TestTheREADMEsCommandsWork(t *testing.T) {
	long(t)
	needTool(t, "bash")
	needTool(t, "curl")
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	var exports, script []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(string(readme), -1) {
		for line := range strings.SplitSeq(block[1], "\n") {
			if settings, ok := strings.CutPrefix(line, "export "); ok {
				exports = strings.Fields(settings) // the last is the sandbox's
			} else if !strings.HasPrefix(line, "go ") && line != "gateway serve" {
				script = append(script, line)
			}
		}
	}

	dir := t.TempDir()
	sandbox := launch(t, dir, nil, binary, "sandbox", "--listen", "127.0.0.1:0").awaitOutput(`listening on http://(\S+)`)[0]
	env := strings.Fields(strings.ReplaceAll(strings.Join(exports, " "), "127.0.0.1:8090", sandbox))
	require.Contains(t, env, "QUERYING_BASE_URL=http://"+sandbox+"/querying", "or this would call the vendor")
	env = append(env, "GATEWAY_HOOKS_LISTEN=127.0.0.1:0", "GATEWAY_API_LISTEN=127.0.0.1:0")
	address := launch(t, dir, env, binary, "serve").awaitOutput(`(?s) api=http://(\S+).*gateway is ready`)[0]

	shell := exec.CommandContext(t.Context(), "bash", "-euc",
		`gateway() { "$BINARY" "$@"; }`+"\n"+strings.ReplaceAll(strings.Join(script, "\n"), "127.0.0.1:8081", address))
	shell.Dir, shell.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "BINARY=" + binary, "GATEWAY_API=http://" + address}
	out, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `"key":"order-17".*"state":"succeeded".*best trail shoes`, string(out))
	assert.Contains(t, string(out), "Nothing needs attention.")
	results, err := os.ReadFile(filepath.Join(dir, "results.jsonl"))
	require.NoError(t, err)
	assert.Regexp(t, `"state":"succeeded".*"result":.*best rain jacket`, string(results))
}
