package sandbox_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/sandbox"
)

func TestTheSeedDecidesWhichTasksMeetFaults(t *testing.T) {
	run := func(seed uint64) (ledger sandbox.Ledger) {
		opts := sandbox.Options{Seed: seed, Faults: sandbox.Faults{DropWebhooks: 0.3, FailTasks: 0.1}}
		simulate(t, opts, func(_ *testing.T, r *rig) {
			for range 500 {
				r.post(queryingTasks, task("", ""))
			}
			pass(time.Minute)
			ledger = r.Ledger()
		})
		return ledger
	}
	first := run(1)
	assert.InDelta(t, 150, first.Totals.Webhooks.Dropped, 35)
	assert.Equal(t, 500, first.Totals.Webhooks.Dropped+first.Totals.Webhooks.Acknowledged)
	assert.Equal(t, first.Runs, run(1).Runs)
	assert.NotEqual(t, first.Runs, run(2).Runs)
}

func TestWebhookFaults(t *testing.T) {
	for steering, want := range map[string][]string{
		`"drop_webhook":true`:    nil,
		`"repeat_webhook":true`:  {"COMPLETED", "COMPLETED"},
		`"reorder_webhook":true`: {"COMPLETED", "PROCESSING"},
		`"odd_webhook":true`:     {""},
		`"webhook_delay":"2m"`:   nil,
		`"webhook_delay":"50s"`:  {"COMPLETED"},
	} {
		simulate(t, sandbox.Options{}, func(t *testing.T, r *rig) {
			r.post(queryingTasks, task(steering, ""))
			pass(time.Minute)
			var got []string
			for _, hook := range r.webhooks() {
				got = append(got, hook.get("task.status"))
			}
			assert.Equal(t, want, got, steering)
		})
	}
}

func TestAnEarlyCompressedWebhookBeatsTheReply(t *testing.T) {
	simulate(t, sandbox.Options{}, func(t *testing.T, r *rig) {
		accepted := r.post(queryingTasks, task(`"early_webhook":true,"gzip_webhook":true`, ""))
		assert.Equal(t, "QUEUED", accepted.get("task.status"))
		require.Len(t, r.webhooks(), 1)
		unzipped, err := gzip.NewReader(strings.NewReader(r.webhooks()[0].body))
		require.NoError(t, err)
		body, err := io.ReadAll(unzipped)
		require.NoError(t, err)
		assert.Contains(t, string(body), "COMPLETED")
	})
}

func TestFaultsAreReplacedOverHTTP(t *testing.T) {
	simulate(t, sandbox.Options{}, func(t *testing.T, r *rig) {
		assert.Equal(t, http.StatusOK, r.do(http.MethodPut, "/sandbox/faults", `{"lose_requests":1}`).status)
		assert.Contains(t, r.do(http.MethodPut, "/sandbox/faults", `{"drop_webhooks":30}`).get("error"), "drop_webhooks is 30")
		assert.Contains(t, r.do(http.MethodPut, "/sandbox/faults", `{"dorp":1}`).get("error"), "dorp")

		_, err := r.try(http.MethodPost, queryingTasks, task("", ""))
		require.Error(t, err)
		ledger := r.get("/sandbox/ledger")
		assert.Equal(t, "1", ledger.get("totals.lost_requests"))
		assert.Equal(t, "0", ledger.get("totals.runs"))
	})
}

func TestALostReplyClosesARealConnection(t *testing.T) {
	upstreams := sandbox.New(sandbox.Options{Faults: sandbox.Faults{LoseReplies: 1}})
	defer upstreams.Close()
	server := httptest.NewServer(upstreams)
	defer server.Close()

	r := &rig{t: t, client: server.Client(), header: http.Header{"Authorization": {"Bearer " + sandbox.DefaultAPIKey}}}
	_, err := r.try(http.MethodPost, server.URL+queryingTasks, `{"taskType":"GEMINI","payload":{"prompt":"p"}}`)
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, 1, upstreams.Totals().Runs)
}
