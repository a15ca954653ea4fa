package intake_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	gt "github.com/gateway/gateway/internal/testkit/gatewaytest"
)

const twoUpstreams = gt.Querying + `    prices: {default: 1.5}
  more:
    profile: querying
    base_url: ` + gt.SandboxURL + `/querying
    api_key: ` + sandbox.DefaultAPIKey + "\n"

func inGroup(name, steering string) string {
	return gt.WithMembers(gt.Prompt("p", steering), fmt.Sprintf(`"group":%q`, name))
}

func group(g *gt.Gateway, path string) api.Group {
	return gt.Call[api.Group](g, http.MethodGet, "/v1/groups/"+path, "")
}

func closeGroup(g *gt.Gateway) api.Group {
	return gt.Call[api.Group](g, http.MethodPost, "/v1/groups/dec/close", "")
}

func completions(g *gt.Gateway) []api.Event {
	return gt.Call[api.EventList](g, http.MethodGet, "/v1/events?type=group.completed", "").Events
}

func TestGroupCompletesOnceAndAgainAfterARetry(t *testing.T) {
	var delivered chan string
	o := gt.Options{
		Config: twoUpstreams + "subscribers:\n  app: {url: " + gt.AppURL + ", secrets: [" + sandbox.DefaultWebhookSecret + "], types: [group.completed]}",
		App: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			delivered <- string(body)
		}),
	}
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		delivered = make(chan string, 10) // in virtual time
		g.Start()
		g.Sandbox.SetFaults(sandbox.Faults{FailTasks: 1})
		first := gt.WithMembers(inGroup("dec", `"fail":false`), `"key":"k"`)
		g.SubmitAll(first, inGroup("dec", ""), strings.Replace(inGroup("dec", `"fail":false,"duration":"10m"`), "answers", "more", 1))
		assert.Equal(t, task.GroupOpen, group(g, "dec?wait=5m").State)
		assert.Equal(t, task.GroupClosed, closeGroup(g).State)
		assert.Equal(t, http.StatusConflict, g.Do(http.MethodPost, "/v1/tasks", inGroup("dec", "")).Status)
		assert.Equal(t, http.StatusOK, g.Do(http.MethodPost, "/v1/tasks", first).Status)

		start := time.Now()
		done := group(g, "dec?wait=1h")
		assert.Less(t, time.Since(start), 6*time.Minute)
		assert.Equal(t, []any{task.GroupComplete, 2, 1, "1.5"}, []any{done.State, done.Counts[task.Succeeded], done.Counts[task.Failed], done.Cost.String()})
		require.Len(t, completions(g), 1)
		assert.Equal(t, &done, completions(g)[0].Group)
		assert.Contains(t, <-delivered, `"data":{"name":"dec",`)
		assert.Len(t, g.Events(), 3, "only those who name the type get it")

		g.Reconfigure(o.Config)
		assert.Equal(t, done, closeGroup(g))
		g.Sandbox.SetFaults(sandbox.Faults{})
		assert.Equal(t, 1, gt.Call[api.Bulk](g, http.MethodPost, "/v1/tasks/retry?group=dec", "").Changed)
		assert.Equal(t, task.GroupClosed, group(g, "dec").State)
		done = group(g, "dec?wait=1h")
		assert.Equal(t, []any{task.GroupComplete, 3, 0, "3"}, []any{done.State, done.Counts[task.Succeeded], done.Counts[task.Failed], done.Cost.String()})
		time.Sleep(3 * time.Hour)
		events := completions(g)
		require.Len(t, events, 2)
		assert.NotEqual(t, events[0].ID, events[1].ID)
		assert.Len(t, delivered, 1)
	})
}

func TestAGroupThatIsOpenedAgainTakesTasksAndCompletesAnew(t *testing.T) {
	gt.Run(t, gt.Options{}, func(t *testing.T, g *gt.Gateway) {
		for tasks := 1; tasks <= 2; tasks++ {
			g.Submit(inGroup("dec", ""))
			assert.Equal(t, task.GroupOpen, group(g, "dec?wait=5m").State)
			closeGroup(g)
			require.Equal(t, task.GroupComplete, group(g, "dec?wait=1h").State)
			events := completions(g)
			require.Len(t, events, tasks)
			assert.Equal(t, tasks, events[tasks-1].Group.Counts[task.Succeeded])

			opened := gt.Call[api.Group](g, http.MethodPost, "/v1/groups/dec/open", "")
			assert.Equal(t, task.GroupOpen, opened.State)
			assert.Zero(t, opened.CompletedAt)
		}
	})
}

func TestGroupWaitsForRetriesByRule(t *testing.T) {
	gt.Run(t, gt.Options{}, func(t *testing.T, g *gt.Gateway) {
		g.Submit(gt.WithMembers(inGroup("dec", gt.Failing), `"retry":{"max":2}`))
		closeGroup(g)
		assert.Equal(t, 1, task.Total(group(g, "dec?wait=1h").Counts))
		assert.Len(t, g.Sandbox.Ledger().Runs, 3)
		assert.Len(t, completions(g), 1)
	})
}

func TestTasksThatRaceACloseAreCountedOrRefused(t *testing.T) {
	gt.Run(t, gt.Options{Config: gt.Unmetered}, func(t *testing.T, g *gt.Gateway) {
		g.Await(g.Submit(inGroup("dec", "")).ID)
		var racing sync.WaitGroup
		for i := range 20 {
			racing.Go(func() { g.Do(http.MethodPost, "/v1/tasks", inGroup("dec", "")) })
			if i == 10 {
				racing.Go(func() { closeGroup(g) })
			}
		}
		racing.Wait()
		require.Equal(t, task.GroupComplete, group(g, "dec?wait=1h").State)
		events := completions(g)
		assert.Equal(t, len(g.Tasks("")), events[len(events)-1].Group.Counts[task.Succeeded])
	})
}

func TestGroupLeavesWithItsLastTask(t *testing.T) {
	gt.Run(t, gt.Options{Config: gt.Querying + "keep: 2h"}, func(t *testing.T, g *gt.Gateway) {
		g.SubmitAll(inGroup("short", ""), inGroup("long", `"duration":"10h"`))
		time.Sleep(5 * time.Hour)
		g.Reconfigure(gt.Querying)
		groups := gt.Call[api.GroupList](g, http.MethodGet, "/v1/groups", "").Groups
		require.Len(t, groups, 1)
		assert.Equal(t, "long", groups[0].Name)
	})
}

func TestGroupsRetriesAndBudgetsSpanTheArchive(t *testing.T) {
	gt.Run(t, gt.Options{Config: gt.Budgeted("{limit: 0.2, per: day}"), Tick: time.Minute}, func(t *testing.T, g *gt.Gateway) {
		g.Sandbox.SetFaults(sandbox.Faults{FailTasks: 1})
		g.SubmitAll(inGroup("dec", `"fail":false`), inGroup("dec", ""))
		archived := func() { g.Until("all are archived", func() bool { return len(g.Recent()) == 0 }) }
		archived()
		closeGroup(g)
		done := group(g, "dec?wait=1m")
		assert.Equal(t, []any{task.GroupComplete, 1, 1, "0.1"}, []any{done.State, done.Counts[task.Succeeded], done.Counts[task.Failed], done.Cost.String()})

		archived()
		g.Sandbox.SetFaults(sandbox.Faults{})
		for _, changed := range []int{1, 0} {
			assert.Equal(t, changed, gt.Call[api.Bulk](g, http.MethodPost, "/v1/tasks/retry?group=dec", "").Changed)
			archived()
		}
		done = group(g, "dec")
		assert.Equal(t, []any{task.GroupComplete, 2, 0, "0.2"}, []any{done.State, done.Counts[task.Succeeded], done.Counts[task.Failed], done.Cost.String()})
		require.Len(t, completions(g), 2)
		assert.Equal(t, &done, completions(g)[1].Group)

		extra := g.Submit(gt.Prompt("p", ""))
		time.Sleep(time.Minute)
		assert.EqualValues(t, task.OverBudget, g.Get(extra.ID).Reason)
	})
}
