package reconcile_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/testkit/gatewaytest"
)

// nightlyUpstreams have the sandbox's own rates. A customer's budget for a day fits about three responses.
var nightlyUpstreams = strings.NewReplacer("SANDBOX", gatewaytest.SandboxURL, "KEY", sandbox.DefaultAPIKey).Replace(`
keep: 7d
cost_labels: [customer]
upstreams:
  answers:
    profile: openai-responses
    base_url: SANDBOX/openai-responses
    api_key: KEY
    retry: {max: 1}
    prices:
      field: model
      default: 1
      values: {large: {estimate: 0.01, per_million: {usage.input_tokens: 2, usage.output_tokens: 8}}}
    budgets: [{label: customer, limit: 0.03, per: day}]
  batches:
    profile: anthropic-batch
    base_url: SANDBOX/anthropic-batch
    api_key: KEY
    retry: {max: 1}
    prices:
      default: {estimate: 0.05, per_million: {result.message.usage.input_tokens: 2, result.message.usage.output_tokens: 8}}
`)

// nightlyRun returns a customer's requests for one night. Each prompt and request id begins with the customer,
// which is how the sandbox's ledger tells them apart.
func nightlyRun(customer string, night int, dice *rand.Rand) (requests []string) {
	endings := []string{`"duration":"5s"`, `"duration":"3m"`, `"fail":true`, `"fail":true,"partial":true,"status":"incomplete"`}
	for range dice.IntN(5) {
		requests = append(requests, fmt.Sprintf(`{"upstream":"answers","input":{"model":"large","input":"%s_%d","sandbox":{%s}}}`,
			customer, night, endings[dice.IntN(len(endings))]))
	}
	if night%3 == 0 { // It runs out of time after midnight, and its retry sends the rest.
		requests = append(requests, fmt.Sprintf(`{"upstream":"batches","input":{"requests":[
			{"custom_id":"%s_a","sandbox":{"duration":"3m","fail":true,"partial":true,"answered":2}},{"custom_id":"%[1]s_b"},{"custom_id":"%[1]s_c"}]}}`, customer))
	}
	return gatewaytest.OfCustomer(customer, requests...)
}

func TestAMonthOfCostsEqualsTheVendorsLedger(t *testing.T) {
	const day = 24 * time.Hour
	gatewaytest.Run(t, gatewaytest.Options{Config: nightlyUpstreams, PollOnly: true}, func(t *testing.T, g *gatewaytest.Gateway) {
		dice, start := rand.New(rand.NewPCG(1, 2)), time.Now().UTC().Truncate(day)
		var held, retried int
		for night := range 31 {
			time.Sleep(time.Until(start.Add(time.Duration(night+1)*day - 2*time.Minute)))
			for _, customer := range []string{"acme", "globex", "initech"} {
				for _, request := range nightlyRun(customer, night, dice) {
					g.Submit(request)
				}
			}
			time.Sleep(2*time.Minute - time.Second)
			for _, waiting := range g.Tasks("state=waiting") {
				if waiting.Reason == api.Text(task.OverBudget) {
					held++
				}
				if waiting.RetryOf != "" {
					retried++
				}
			}
			if night == 15 {
				g.Stop()
				g.Start()
			}
		}
		g.AwaitAll()

		billed, failures := map[string]task.Amount{}, 0
		runs := g.Sandbox.Ledger().Runs
		for _, run := range runs {
			customer, _, _ := strings.Cut(append(run.Requests, run.Prompt)[0], "_")
			billed[run.CreatedAt.UTC().Format(time.DateOnly)+" "+customer] += task.Amount(math.Round(run.Charged * 1e6))
			if run.Outcome == "failed" && run.Charged > 0 {
				failures++
			}
		}
		require.Positive(t, min(held, retried, failures), "the month has held tasks, held retries and billed failures")
		require.Less(t, len(g.Tasks("")), len(runs)/2, "most tasks are past keep")

		costs := gatewaytest.Call[api.Costs](g, http.MethodGet, "/v1/costs?by=day,label:customer&since="+start.Format(time.DateOnly), "")
		booked, tasks := map[string]task.Amount{}, 0
		for _, row := range costs.Rows {
			booked[fmt.Sprint(row.By["day"], " ", row.By["label:customer"])], tasks = row.Cost, tasks+row.Tasks
		}
		assert.Equal(t, billed, booked)
		assert.Equal(t, len(runs), tasks)
		assert.Zero(t, costs.CompleteSince)
	})
}
