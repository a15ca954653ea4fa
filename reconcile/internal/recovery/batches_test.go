package recovery_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	gt "github.com/gateway/gateway/internal/testkit/gatewaytest"
)

var noRoomForATag = strings.Repeat("x", 49)

func TestABatchWhoseRequestWasLostLeavesAColleaguesWithTheSameIDs(t *testing.T) {
	for id, wantCandidates := range map[string]int{"request-1": 0, noRoomForATag: 1} {
		gt.Run(t, world("anthropic-batch", losingRequests), func(t *testing.T, g *gt.Gateway) {
			lost := lose(g, request("anthropic-batch", id))
			buy(t, g, "anthropic-batch", id)
			time.Sleep(10 * time.Minute)

			assert.Equal(t, task.Unknown, g.Get(lost).State)
			assert.Len(t, candidates(g, lost).Candidates, wantCandidates)
		})
	}
}

func TestBatchesWithTheSameIDsEachFindTheirOwnJob(t *testing.T) {
	id := strings.Repeat("x", 48)
	gt.Run(t, world("anthropic-batch", losingReplies), func(t *testing.T, g *gt.Gateway) {
		buy(t, g, "anthropic-batch", id)
		lost := []task.ID{lose(g, request("anthropic-batch", id)), lose(g, request("anthropic-batch", id))}

		for n, each := range lost {
			ended := g.Await(each)
			require.Equal(t, task.Succeeded, ended.State)
			assert.EqualValues(t, g.Sandbox.Ledger().Runs[n+1].ID, ended.UpstreamID)
			assert.Contains(t, g.Do(http.MethodGet, "/v1/tasks/"+string(each)+"/result", "").Body, fmt.Sprintf(`"custom_id":%q`, id))
		}
		assert.Equal(t, 3, g.Sandbox.Totals().Runs)
	})
}

func TestTheAuditKnowsTheFirstBatchOfATaskThatWasResubmitted(t *testing.T) {
	gt.Run(t, world("anthropic-batch", losingReplies), func(t *testing.T, g *gt.Gateway) {
		id := lose(g, request("anthropic-batch", "a"))
		g.Sandbox.SetFaults(sandbox.Faults{})
		require.Equal(t, http.StatusOK, gt.Resolve(g, id, `{"resubmit":true}`).Status)
		g.AwaitState(id, task.Succeeded)
		time.Sleep(time.Hour)

		report := gt.Call[api.Audit](g, http.MethodPost, "/v1/upstreams/up/audit", "")
		assert.Equal(t, api.AuditCounts{Matched: 1, Duplicate: 1}, report.Counts)
	})
}
