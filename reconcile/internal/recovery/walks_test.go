package recovery_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	gt "github.com/gateway/gateway/internal/testkit/gatewaytest"
)

var lostReplies = flag.Int("recovery.lost", 25, "how many replies the tests of cost and delay lose")

func TestNoWalkIsMadeWithoutNeedAndOldTasksGetFewer(t *testing.T) {
	var l lists
	gt.Run(t, l.watch(world("replicate", sandbox.Faults{})), func(t *testing.T, g *gt.Gateway) {
		g.Await(g.Submit(request("replicate", "fine")).ID)
		time.Sleep(time.Hour)
		walks, _ := l.read()
		assert.Empty(t, walks)

		g.Sandbox.SetFaults(losingRequests)
		lose(g, request("replicate", "lost"))
		time.Sleep(time.Hour)
		walks, _ = l.read()
		assert.Less(t, len(walks), 100)
		assert.Greater(t, walks[len(walks)-1].Sub(walks[len(walks)-2]), 2*time.Minute)
	})
}

func TestAnotherInstanceTakesOverAndAWalkObeysTheRate(t *testing.T) {
	var l lists
	o := l.watch(world("openai-batch", losingReplies, "rate: 1/s"))
	o.Sandbox.PageSize = 2
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		id := lose(g, request("openai-batch", ""))
		g.Stop()
		for range 7 {
			buy(t, g, "openai-batch", "")
		}
		g.Start()
		g.Start()
		assert.Equal(t, task.Succeeded, g.Await(id).State)
		walks, pages := l.read()
		assert.Len(t, walks, 1)
		require.Len(t, pages, 4)
		assert.GreaterOrEqual(t, pages[3].Sub(pages[0]), 3*time.Second)
	})
}

// With -v this prints the figures in docs/contributing/performance.md.
func TestRepliesThatAreLostTogetherShareAWalk(t *testing.T) {
	for _, profile := range []string{"openai-batch", "replicate"} {
		var l lists
		o := l.watch(pollOnly(world(profile, sandbox.Faults{}, "rate: unlimited", fmt.Sprint("workers: ", *lostReplies))))
		var slow slowReplies
		watched := o.Intercept
		o.Intercept = func(next http.Handler) http.Handler { return slow.intercept(watched(next)) }
		gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
			submit := func(round int) {
				var all []string
				for i := range *lostReplies {
					all = append(all, request(profile, fmt.Sprint("prompt ", round, i)))
				}
				g.SubmitAll(all...)
				require.Equal(t, round**lostReplies, g.AwaitAll()[task.Succeeded])
			}
			// A few lost replies in a row pause submits, so all must be out at once. An instance sends that
			// many only after three times as many were answered.
			for round := range 3 {
				submit(1 + round)
			}
			time.Sleep(time.Minute)
			g.Sandbox.SetFaults(losingReplies)
			slow.by(time.Second)
			submit(4)
			walks, pages := l.read()
			t.Logf("%s: %d replies lost; the list was opened %d times, for %d pages", profile, g.Sandbox.Totals().LostReplies, len(walks), len(pages))
			assert.LessOrEqual(t, len(walks), 2, "without a tag, a walk is followed by a look for late jobs")
		})
	}
}

// With -v this prints the figures in docs/contributing/performance.md, in virtual time.
func TestLostRepliesAreRecoveredSoonAfterTheirJobsAreListed(t *testing.T) {
	for _, profile := range []string{"openai-batch", "replicate"} {
		const lag = 30 * time.Second
		o := pollOnly(world(profile, sandbox.Faults{LoseReplies: 0.5, DropWebhooks: 1, ListLag: sandbox.Duration(lag)}))
		gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
			g.Start()
			random := rand.New(rand.NewPCG(1, 1))
			for i := 0; g.Sandbox.Totals().LostReplies < *lostReplies; i++ {
				g.Submit(request(profile, fmt.Sprint("prompt ", i)))
				time.Sleep(time.Duration(random.ExpFloat64() * float64(2*time.Second)))
			}
			g.AwaitAll()
			created := map[api.Text]time.Time{}
			for _, run := range g.Sandbox.Ledger().Runs {
				created[api.Text(run.ID)] = run.CreatedAt
			}
			var delays []time.Duration
			for _, each := range g.Tasks("") {
				for _, entry := range g.History(each.ID) {
					if entry.Decision == task.Recovered {
						delays = append(delays, entry.Time.Std().Sub(created[each.UpstreamID].Add(lag)))
					}
				}
			}
			require.Len(t, delays, g.Sandbox.Totals().LostReplies)
			slices.Sort(delays)
			t.Logf("%s: %d recovered; from being listed, p50 %s, p95 %s, most %s", profile, len(delays), delays[len(delays)/2], delays[len(delays)*95/100], delays[len(delays)-1])
		})
	}
}
