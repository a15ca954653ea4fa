package cli

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/gatewaytest"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
)

func TestStatusDiagnosesAnUnreachableWebhookURL(t *testing.T) {
	for _, tasks := range []int{1, 10} {
		withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
			assert.Contains(t, r.want(0, "status").out, "Nothing needs attention.")
			r.Sandbox.SetFaults(sandbox.Faults{UnreachableWebhooks: true})
			r.SubmitAll(gatewaytest.Prompts(tasks, "")...)
			time.Sleep(3 * time.Minute)

			out := r.want(exitAttention, "status").out

			assert.Regexp(t, `PROBLEM +answers: webhooks are not arriving at http://gateway.test/hooks/answers: \d+ missed, last received never`, out)
			assert.Contains(t, out, "fix: make public_url reachable")
			assert.NotContains(t, out, "credentials")
		})
	}
}

func TestStatusDiagnosesAStatusThatTheProfileLacks(t *testing.T) {
	withRig(t, gatewaytest.Options{PollOnly: true}, func(t *testing.T, r *rig) {
		id := r.Submit(gatewaytest.Prompt("p", `"running_status":"PAUSED_V2","duration":"5m"`)).ID
		time.Sleep(4 * time.Minute)

		assert.Regexp(t, `polls of 1 task keep failing, as for `+string(id)+` \(unmapped_status: PAUSED_V2`, r.want(exitAttention, "status").out)
		assert.Contains(t, r.Do(http.MethodGet, "/", "").Body, "PAUSED_V2")
		assert.Contains(t, r.Logs(), `level=WARN msg="task unmapped_status"`)
		r.Await(id)
		assert.Contains(t, r.want(0, "status").out, "Nothing needs attention.")
	})
}

func TestStatusDiagnosesARevokedKey(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		r.Sandbox.SetFaults(sandbox.Faults{RevokedKey: true})
		r.SubmitAll(gatewaytest.Prompts(5, "")...)
		time.Sleep(time.Minute)

		out := r.want(exitAttention, "status").out
		assert.Regexp(t, `PROBLEM +answers: submits were paused \w+ ago: the upstream refuses the credentials .*INVALID_API_KEY`, out)
		assert.Contains(t, out, "fix: the key is wrong or revoked")
		assert.NotContains(t, out, "not arriving")
		standings := decodeLines[standing](t, r.want(exitAttention, "status", "--json").out)
		assert.Equal(t, task.BadKey, standings[0].Paused.Reason)
		assert.Equal(t, Problem, standings[0].Findings[0].Level)

		r.Sandbox.SetFaults(sandbox.Faults{})
		r.want(0, "resume", "answers")
		r.AwaitAll()
		r.want(0, "status")
	})
}

func TestDeadDeliveriesAreShownAndReplayed(t *testing.T) {
	var up atomic.Bool
	withRig(t, gatewaytest.Options{
		Config: gatewaytest.Querying + "subscribers: {app: {url: " + gatewaytest.AppURL + ", secrets: [" + sandbox.DefaultWebhookSecret + "], retry: [1s]}}",
		App: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if !up.Load() {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}),
	}, func(t *testing.T, r *rig) {
		r.Submit(gatewaytest.Prompt("a", ""))
		time.Sleep(time.Minute)
		assert.Contains(t, r.want(exitAttention, "status").out, "gateway replay -u answers")

		up.Store(true)
		assert.Equal(t, "1 matched, 1 changed\n", r.want(0, "replay", "-u", "answers").out)
		time.Sleep(time.Minute)
		assert.Zero(t, r.Upstream().Deliveries)
	})
}

func TestDiagnoseAWindowAtRiskAndRefusedWebhooks(t *testing.T) {
	now := task.Now()
	u := api.Upstream{Name: "answers", OverduePolls: 3, WindowClosesAt: now.Add(10 * time.Minute), Webhooks: api.Webhooks{Rejected: 2}}

	findings := diagnose(u, []task.Refusal{{At: now, Status: http.StatusUnauthorized, Reason: "wrong signature"}})

	require.Len(t, findings, 2)
	assert.Contains(t, findings[0].Text, "401: wrong signature")
	assert.Contains(t, findings[1].Text, "results are at risk: 3 polls overdue")
	assert.Equal(t, 1, Problems(findings))

	u.WindowClosesAt = now.Add(20 * time.Hour)
	assert.Empty(t, diagnose(u, []task.Refusal{{At: now.Add(-2 * soon)}}))
}
