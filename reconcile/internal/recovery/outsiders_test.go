package recovery_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	gt "github.com/gateway/gateway/internal/testkit/gatewaytest"
)

func TestATaskWhoseRequestWasLostLeavesAJobThatShowsSignsOfAColleague(t *testing.T) {
	boughtBefore := func(ago time.Duration) func(*testing.T, *gt.Gateway, string) {
		return func(t *testing.T, g *gt.Gateway, profile string) {
			buy(t, g, profile, "cat")
			for range 5 { // so that only a further page shows it
				buy(t, g, profile, "dog")
			}
			time.Sleep(ago)
		}
	}
	for name, c := range map[string]struct {
		profile   string
		callsBack bool
		before    func(*testing.T, *gt.Gateway, string)
		body      []byte
	}{
		"it lacks the task's callback URL": {profile: "replicate", callsBack: true},
		"it has another callback URL":      {profile: "replicate", body: []byte(`{"input":{"prompt":"cat"},"webhook":"` + gt.PublicURL + `/elsewhere"}`)},
		"the same input was bought before": {profile: "fal", callsBack: true, before: boughtBefore(4 * time.Minute)},
	} {
		t.Run(name, func(t *testing.T) {
			o := world(c.profile, sandbox.Faults{LoseRequests: 1, DropWebhooks: 1})
			o.PollOnly, o.Sandbox.PageSize = !c.callsBack, 2
			gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
				if c.before != nil {
					c.before(t, g, c.profile)
				}
				id := lose(g, request(c.profile, "cat"))
				job, err := g.Sandbox.Buy(sandbox.Purchase{Vendor: c.profile, Prompt: "cat", Body: c.body})
				require.NoError(t, err)
				time.Sleep(2 * time.Minute)

				require.Equal(t, task.Unknown, g.Get(id).State)
				found := candidates(g, id).Candidates
				require.Len(t, found, 1)
				assert.Equal(t, job, found[0].UpstreamID)
			})
		})
	}
}

func TestTheCallbackURLTellsAJobFromAnEqualOneSoonAfterATimeout(t *testing.T) {
	o := lasting(10*time.Minute, world("replicate", sandbox.Faults{DropWebhooks: 1}))
	var slow slowReplies
	o.Intercept = slow.intercept
	slow.by(40 * time.Second)
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		buy(t, g, "replicate", "cat")
		id := lose(g, request("replicate", "cat"))
		slow.by(0)
		time.Sleep(15 * time.Second)

		assert.EqualValues(t, g.Sandbox.Ledger().Runs[1].ID, g.Get(id).UpstreamID)
		gt.CancelTask(g, id)
		assert.Equal(t, task.Cancelled, g.Await(id).State)
	})
}

func TestASubmitThatNeverReachedTheVendorTakesNoJob(t *testing.T) {
	o := pollOnly(world("replicate", sandbox.Faults{}))
	o.Intercept = func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost {
				next.ServeHTTP(w, r)
				return
			}
			const originIsDown = 521
			w.Header().Set("Server", "cloudflare")
			w.WriteHeader(originIsDown)
		})
	}
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		id := g.Submit(request("replicate", "cat")).ID
		buy(t, g, "replicate", "cat")
		time.Sleep(2 * time.Minute)
		assert.Equal(t, task.Waiting, g.Get(id).State)
	})
}

func TestAnAuditReportsASecondJobThatFitsARecoveredTask(t *testing.T) {
	gt.Run(t, pollOnly(world("replicate", losingReplies)), func(t *testing.T, g *gt.Gateway) {
		id := g.Await(lose(g, request("replicate", "cat"))).ID
		second := buy(t, g, "replicate", "cat")
		time.Sleep(10 * time.Minute)

		report := gt.Call[api.Audit](g, http.MethodPost, "/v1/upstreams/up/audit", "")
		require.Len(t, report.Differences, 1)
		d := report.Differences[0]
		assert.Equal(t, []any{api.Duplicate, api.Text(id), api.Text(second)}, []any{d.Kind, d.TaskID, d.UpstreamID})
	})
}
