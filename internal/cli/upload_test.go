package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/testkit/gatewaytest"
)

func TestBatchIsOneCommand(t *testing.T) {
	o := gatewaytest.Options{Config: strings.ReplaceAll(gatewaytest.Querying, "querying", "openai-batch")}
	withRig(t, o, func(t *testing.T, r *rig) {
		requests, dir := r.file(`{"custom_id":"a"}`, `{"custom_id":"bad-b"}`), t.TempDir()
		r.want(0, "submit", "-u", "answers", "--file", requests, "--save", dir)
		assert.Contains(t, r.want(0, "submit", "--file", requests, "--save", dir).err, "not bought again")

		runs := r.Sandbox.Ledger().Runs
		require.Len(t, runs, 1)
		for name, want := range map[string]string{"output.jsonl": runs[0].Result, "errors.jsonl": runs[0].Errors} {
			got, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Equal(t, want, string(got))
		}
		assert.Contains(t, r.want(exitBadInput, "submit", "--file", r.file(`{}`, `{`)).err, "line 2")
		forgotten := r.want(exitStillOpen, "submit", "-u", "answers", requests, "--save", t.TempDir(), "--timeout", "1m")
		assert.Contains(t, forgotten.err, "see --file")
	})
}
