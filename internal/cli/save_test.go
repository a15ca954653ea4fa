package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/gateway/gateway/internal/testkit/gatewaytest"
)

func savedText(t *testing.T, dir, name string) string {
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(text)
}

func TestSaveKeepsAnswersThatCameInline(t *testing.T) {
	o := gatewaytest.Options{Config: strings.ReplaceAll(gatewaytest.Querying, "querying", "gemini-batch") + "    params: {model: m}\n"}
	withRig(t, o, func(t *testing.T, r *rig) {
		requests, dir := r.file(`{"key":"a","sandbox":{"inline_answers":true}}`, `{"key":"b"}`), t.TempDir()
		out := r.want(0, "submit", "--file", requests, "--save", dir).out
		name := string(r.Tasks("")[0].ID) + ".json"
		assert.Equal(t, filepath.Join(dir, name)+"\n", out)
		assert.Equal(t, r.Sandbox.Ledger().Runs[0].Result, savedText(t, dir, name))
	})
}

func TestSaveKeepsTheAnswersOfEachAttemptAtABatch(t *testing.T) {
	o := gatewaytest.Options{Config: strings.ReplaceAll(gatewaytest.Querying, "querying", "openai-batch") + "    retry: {max: 1}\n"}
	withRig(t, o, func(t *testing.T, r *rig) {
		requests, dir := r.file(`{"custom_id":"a","sandbox":{"fail":true,"partial":true,"status":"expired"}}`, `{"custom_id":"b"}`), t.TempDir()
		first := r.want(0, "submit", "--file", requests, "--save", dir).out
		assert.Equal(t, first, r.want(0, "submit", "--file", requests, "--save", dir).out, "a repeat finds the same files")
		assert.Contains(t, savedText(t, dir, "output.jsonl"), `"custom_id":"a"`)
		assert.Contains(t, savedText(t, dir, "output-2.jsonl"), `"custom_id":"b"`)
		assert.NotContains(t, savedText(t, dir, "output-2.jsonl"), `"custom_id":"a"`)
		for _, attempt := range r.Tasks("") {
			said := r.want(0, "get", string(attempt.ID), "--files", t.TempDir()).err
			assert.Equal(t, attempt.RetriedBy != "", strings.Contains(said, "Its retry"), said)
		}
	})
}

func TestAnotherBatchsFilesDoNotPassForNewOnes(t *testing.T) {
	openai := strings.ReplaceAll(gatewaytest.Querying, "querying", "openai-batch")
	gemini := strings.ReplaceAll(gatewaytest.Querying, "querying", "gemini-batch") + "    params: {model: m}\n"
	for old, c := range map[string]struct{ config, request string }{
		"output.jsonl":    {openai, `{"custom_id":"b"}`},
		"output-2.jsonl":  {openai, `{"custom_id":"b"}`},
		"output-13.jsonl": {openai, `{"custom_id":"b"}`},
		"errors.jsonl":    {openai, `{"custom_id":"b"}`},
		"responses.jsonl": {gemini, `{"key":"b","sandbox":{"inline_answers":true}}`},
	} {
		t.Run(old, func(t *testing.T) {
			withRig(t, gatewaytest.Options{Config: c.config}, func(t *testing.T, r *rig) {
				dir := t.TempDir()
				require.NoError(t, os.WriteFile(filepath.Join(dir, old), []byte("old"), 0o600))
				submit := func(code int, flags ...string) string {
					return r.want(code, append([]string{"submit", "--file", r.file(c.request), "--key", "new", "--run", "one"}, flags...)...).err
				}
				refusal := filepath.Join(dir, old) + " is not from these tasks"
				assert.Contains(t, submit(exitError, "--save", dir), "nothing was sent: "+refusal)
				assert.Contains(t, submit(exitError, "--save", dir, "--dry-run"), refusal)
				assert.Empty(t, r.Tasks(""))

				submit(0)
				assert.Regexp(t, regexp.QuoteMeta(refusal)+".* repeat the command with --run one", submit(exitError, "--save", dir))
				r.want(exitError, "get", "new@one", "--files", dir)
				left, err := os.ReadDir(dir)
				require.NoError(t, err)
				assert.Len(t, left, 1, "nothing is saved beside the old file")
				assert.Equal(t, "old", savedText(t, dir, old))

				submit(0, "--save", t.TempDir())
				assert.Len(t, r.Sandbox.Ledger().Runs, 1)
			})
		})
	}
}

func TestAnswersThatAScriptHasRenamedMayStay(t *testing.T) {
	o := gatewaytest.Options{Config: strings.ReplaceAll(gatewaytest.Querying, "querying", "openai-batch")}
	withRig(t, o, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		for _, name := range []string{"output-1.jsonl", "output-02.jsonl", "output-1001.jsonl", "output-20261231.jsonl", "output-2026-12-31.jsonl", "output-old.jsonl", "output.jsonl.1"} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("old"), 0o600))
		}
		r.want(0, "submit", "--file", r.file(`{"custom_id":"b"}`), "--save", dir)
		assert.Contains(t, savedText(t, dir, "output.jsonl"), `"custom_id":"b"`)
	})
}

func TestABatchIsNotBoughtAgainIfItsDirectoryWasTakenDuringTheWait(t *testing.T) {
	o := gatewaytest.Options{Config: strings.ReplaceAll(gatewaytest.Querying, "querying", "openai-batch")}
	withRig(t, o, func(t *testing.T, r *rig) {
		requests, dir, other := r.file(`{"custom_id":"b"}`), t.TempDir(), t.TempDir()
		time.AfterFunc(time.Millisecond, func() { // in virtual time, so once the command waits
			assert.NoError(t, os.WriteFile(filepath.Join(dir, "output.jsonl"), []byte("theirs"), 0o600))
		})
		refused := r.want(exitError, "submit", "--file", requests, "--save", dir, "--anew").err
		assert.Equal(t, "theirs", savedText(t, dir, "output.jsonl"))

		run := regexp.MustCompile(`repeat the command with --run (\w+) in place of --anew`).FindStringSubmatch(refused)
		require.NotNil(t, run, refused)
		r.want(0, "submit", "--file", requests, "--save", other, "--run", run[1])
		assert.Contains(t, savedText(t, other, "output.jsonl"), `"custom_id":"b"`)
		assert.Len(t, r.Sandbox.Ledger().Runs, 1)
	})
}

func TestOverlappingRunsOfOneCommandAllSave(t *testing.T) {
	o := gatewaytest.Options{Config: strings.ReplaceAll(gatewaytest.Querying, "querying", "openai-batch")}
	withRig(t, o, func(t *testing.T, r *rig) {
		requests := r.file(`{"custom_id":"a"}`, `{"custom_id":"bad-b"}`)
		for range 20 {
			dir := t.TempDir()
			var runs sync.WaitGroup
			for range 4 {
				runs.Go(func() {
					o := r.run("submit", "--file", requests, "--save", dir)
					assert.Zero(t, o.code, o.err)
				})
			}
			runs.Wait()
			left, err := os.ReadDir(dir)
			require.NoError(t, err)
			assert.Len(t, left, 2)
			assert.Contains(t, savedText(t, dir, "output.jsonl"), `"custom_id":"a"`)
		}
		assert.Len(t, r.Sandbox.Ledger().Runs, 1)
	})
}

func TestTheBatchesOfOneCommandShareADirectory(t *testing.T) {
	o := gatewaytest.Options{Config: strings.ReplaceAll(gatewaytest.Querying, "querying", "anthropic-batch")}
	withRig(t, o, func(t *testing.T, r *rig) {
		batches, dir := r.file(`{"requests":[{"custom_id":"a"}]}`, `{"requests":[{"custom_id":"b"}]}`), t.TempDir()
		for range 2 {
			out := r.want(0, "submit", "-u", "answers", batches, "--save", dir).out
			assert.Equal(t, []string{filepath.Join(dir, "results.jsonl"), filepath.Join(dir, "results-2.jsonl")}, strings.Fields(out))
		}
	})
}

func TestARetrysFilesAreItsOwnAfterTheFirstAttemptIsGone(t *testing.T) {
	o := gatewaytest.Options{Config: "keep: 8h\n" + strings.ReplaceAll(gatewaytest.Querying, "querying", "openai-batch")}
	withRig(t, o, func(t *testing.T, r *rig) {
		r.want(0, "submit", "--file", r.file(`{"custom_id":"a"}`, `{"custom_id":"bad-b"}`), "--wait")
		first, dir := string(r.Tasks("")[0].ID), t.TempDir()
		time.Sleep(6 * time.Hour) // in virtual time
		r.want(0, "retry", first)
		get := []string{"get", string(r.Tasks("")[0].ID), "--wait", "--files", dir}
		saved := r.want(exitUnsucceeded, get...).out
		require.NotEmpty(t, saved)

		time.Sleep(4 * time.Hour)
		require.Len(t, r.Tasks(""), 1)
		assert.Equal(t, saved, r.want(exitUnsucceeded, get...).out)
	})
}

func TestNothingIsBoughtForADirectoryThatCannotBeMade(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		assert.Contains(t, r.want(exitBadInput, "submit", gatewaytest.Prompt("a", ""), "--save", r.file("")).err, "nothing was sent")
		assert.Empty(t, r.Tasks(""))
	})
}

func TestSaveGoesOnAfterALostFile(t *testing.T) {
	vendor := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case r.URL.Path == "/there.txt":
			_, _ = io.WriteString(w, "kept")
		case len(body) == 0:
			http.NotFound(w, r)
		default:
			_, _ = fmt.Fprintf(w, `{"id": "%s", "status": "succeeded", "output": "http://app.test/%[1]s.txt"}`, gjson.GetBytes(body, "version"))
		}
	})
	config := "upstreams: {images: {profile: replicate, base_url: 'http://app.test', api_key: some-key}}"
	withRig(t, gatewaytest.Options{Config: config, App: vendor}, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		o := r.want(exitError, "submit", "-u", "images", r.file(`{"version": "gone"}`, `{"version": "there"}`), "--save", dir, "--timeout", "1h")
		assert.Contains(t, o.err, "not saved in full: 1 task")
		assert.Equal(t, "kept", savedText(t, dir, "there.txt"))
	})
}
