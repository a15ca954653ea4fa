package reconcile_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	gt "github.com/gateway/gateway/internal/testkit/gatewaytest"
)

// auditOf lets the vendor's records settle, and audits.
func auditOf(g *gt.Gateway, upstream, query string) api.Audit {
	time.Sleep(5 * time.Minute)
	return gt.Call[api.Audit](g, http.MethodPost, "/v1/upstreams/"+upstream+"/audit"+query, "")
}

func buyPastTheGateway(t *testing.T, g *gt.Gateway, vendor string) string {
	id, err := g.Sandbox.Buy(sandbox.Purchase{Vendor: vendor, Prompt: "colleague"})
	require.NoError(t, err)
	return id
}

func TestTheHourlyAuditRaisesAFindingThatOutlastsItsPeriodAndARestart(t *testing.T) {
	gt.Run(t, gt.Options{Config: gt.AtSandbox("replicate"), HourlyAudits: true}, func(t *testing.T, g *gt.Gateway) {
		g.Start()
		lost := g.Await(g.Submit(gt.Prediction("")).ID)
		stray := buyPastTheGateway(t, g, "replicate")
		note := g.AwaitFinding(diagnosis.AuditDiffers)
		assert.Equal(t, diagnosis.Note, note.Level)
		assert.Contains(t, note.Message, stray)

		require.NoError(t, g.Sandbox.Forget("replicate", string(lost.UpstreamID)))
		time.Sleep(27 * time.Hour)
		g.Stop()
		g.Start()
		problem := g.Findings(diagnosis.AuditDiffers)[0]
		assert.Equal(t, diagnosis.Problem, problem.Level)
		assert.Contains(t, problem.Message, string(lost.UpstreamID))
		assert.Contains(t, g.Do(http.MethodGet, "/metrics", "").Body, `gateway_audit_differences{level="problem",upstream="up"} 1`)

		gt.Call[api.Audit](g, http.MethodPost, "/v1/upstreams/up/audit/acknowledge", `{"all": true}`)
		assert.Empty(t, g.Findings(diagnosis.AuditDiffers))
	})
}

func TestAuditFalseEndsTheHourlyAudit(t *testing.T) {
	gt.Run(t, gt.Options{Config: gt.AtSandbox("replicate") + "    audit: false\n", HourlyAudits: true}, func(t *testing.T, g *gt.Gateway) {
		buyPastTheGateway(t, g, "replicate")
		time.Sleep(3 * time.Hour)
		assert.Equal(t, http.StatusNotFound, g.Do(http.MethodGet, "/v1/upstreams/up/audit", "").Status)
		assert.Equal(t, 1, auditOf(g, "up", "").Counts.VendorOnly)
	})
}

const batchOf = `{"requests":[{"custom_id":"a","params":{"model":"m","max_tokens":1,"messages":[{"role":"user","content":"p"}]}}]}`

func TestEveryVendorsListIsAuditedAndItsStraysAdopted(t *testing.T) {
	for profile, c := range map[string]struct{ settings, input string }{
		"replicate":       {"", `{"version":"v","input":{"prompt":"p"}}`},
		"fal":             {"    params: {model: sandbox/model}\n", `{"prompt":"p"}`},
		"assemblyai":      {"", `{"audio_url":"https://example.com/a.mp3"}`},
		"firecrawl":       {"", `{"url":"https://example.com"}`},
		"dataforseo":      {"", `{"keyword":"p","location_code":2840,"language_code":"en"}`},
		"anthropic-batch": {"", batchOf},
		"openai-batch":    {"", `{"input_file_id":"` + sandbox.ExampleFile + `","endpoint":"/v1/chat/completions","completion_window":"24h"}`},
		"gemini-batch":    {"    params: {model: m}\n", `{"batch":{"input_config":{"requests":{"requests":[{"request":{"contents":[{"parts":[{"text":"p"}]}]},"metadata":{"key":"a"}}]}}}}`},
	} {
		t.Run(profile, func(t *testing.T) {
			o := gt.Options{Config: gt.AtSandbox(profile) + c.settings, Sandbox: sandbox.Options{PageSize: 2, Faults: sandbox.Faults{ClockAhead: sandbox.Duration(3 * time.Hour)}}}
			gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
				for range 5 {
					g.Submit(`{"input":` + c.input + `}`)
				}
				require.Equal(t, 5, g.AwaitAll()[task.Succeeded])
				assert.Equal(t, api.AuditCounts{Matched: 5}, auditOf(g, "up", "").Counts)

				stray := buyPastTheGateway(t, g, profile)
				report := auditOf(g, "up", "?adopt=true")
				require.Equal(t, 1, report.Counts.VendorOnly, report)
				adopted := g.Await(task.ID(report.Differences[len(report.Differences)-1].TaskID))
				assert.Equal(t, task.Succeeded, adopted.State)
				assert.EqualValues(t, stray, adopted.UpstreamID)
				assert.Equal(t, api.AuditCounts{Matched: 6}, auditOf(g, "up", "").Counts)
			})
		})
	}
}

func TestATaskThatHasEndedIsAuditedInTheListOfItsOwnParams(t *testing.T) {
	const ownModel = `{"params":{"model":"sandbox/own"},"input":{"prompt":"p"}}`
	for name, c := range map[string]struct{ config, request string }{
		"a model of its own":       {gt.AtSandbox("fal"), ownModel},
		"not the upstream's model": {gt.AtSandbox("fal") + "    params: {model: sandbox/model}\n", ownModel},
		"another operation":        {gt.AtSandbox("firecrawl"), `{"operation":"batch_scrape","input":{"urls":["https://example.com"]}}`},
	} {
		t.Run(name, func(t *testing.T) {
			gt.Run(t, gt.Options{Config: c.config}, func(t *testing.T, g *gt.Gateway) {
				require.Equal(t, task.Succeeded, g.Await(g.Submit(c.request).ID).State)
				assert.Equal(t, api.AuditCounts{Matched: 1}, auditOf(g, "up", "").Counts)
			})
		})
	}
}

func TestTheListOfAModelThatTheVendorRefusedIsNotRead(t *testing.T) {
	o := gt.Options{Config: gt.AtSandbox("fal"), Intercept: func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusUnprocessableEntity)
			_, _ = w.Write([]byte(`{"detail":"no such model"}`))
		})
	}}
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		require.Equal(t, task.Failed, g.Await(g.Submit(`{"params":{"model":"sandbox/typo"},"input":{"prompt":"p"}}`).ID).State)
		assert.NotContains(t, strings.Join(auditOf(g, "up", "").NotChecked, " "), "could not be read")
	})
}

func TestJobsWhoseContentIsGoneLeaveTheAuditClean(t *testing.T) {
	for profile, c := range map[string]struct{ path, input string }{
		"replicate":       {"/v1/predictions", `{"version":"v","input":{"prompt":"p"}}`}, // it removes the output by itself
		"assemblyai":      {"/v2/transcript", `{"audio_url":"https://example.com/a.mp3"}`},
		"anthropic-batch": {"/v1/messages/batches", batchOf},
	} {
		t.Run(profile, func(t *testing.T) {
			gt.Run(t, gt.Options{Config: gt.AtSandbox(profile), Tick: time.Minute}, func(t *testing.T, g *gt.Gateway) {
				job := gt.Call[struct{ ID string }](g, http.MethodPost, "/proxy/up"+c.path, c.input)
				require.Equal(t, 1, g.AwaitAll()[task.Succeeded])
				if profile != "replicate" {
					require.Equal(t, http.StatusOK, g.Do(http.MethodDelete, "/proxy/up"+c.path+"/"+job.ID, "").Status)
				}
				time.Sleep(time.Hour)

				report := auditOf(g, "up", "?adopt=true")
				assert.Empty(t, report.Differences)
				assert.Empty(t, report.NotChecked)
			})
		})
	}
}

func TestTheAuditReadsTasksThatHaveMovedToTheArchive(t *testing.T) {
	gt.Run(t, gt.Options{Config: gt.AtSandbox("replicate"), Tick: time.Minute}, func(t *testing.T, g *gt.Gateway) {
		tasks := g.SubmitAll(gt.Prediction(""), gt.Prediction(""), gt.Prediction(""))
		g.AwaitAll()
		g.Until("all have moved", func() bool { return len(g.Recent()) == 0 })
		require.NoError(t, g.Sandbox.Forget("replicate", string(g.Get(tasks[0].ID).UpstreamID)))
		require.NoError(t, g.Sandbox.Overturn("replicate", string(g.Get(tasks[1].ID).UpstreamID)))
		assert.Equal(t, api.AuditCounts{Matched: 1, GatewayOnly: 1, StateDiffers: 1}, auditOf(g, "up", "").Counts)
	})
}

// The sandbox's querying.ai charges 1.25 for a task.
func TestTheAuditChecksTheBalance(t *testing.T) {
	priced := func(price string) string { return gt.Querying + "    prices: {default: " + price + "}\n" }
	twin := strings.Replace(strings.TrimPrefix(priced("1.25"), "\nupstreams:\n"), "answers", "twin", 1)
	for name, c := range map[string]struct {
		config string
		// between happens between two runs of ten tasks, of which one fails and is free.
		between             func(*testing.T, *gt.Gateway)
		differs, notChecked string
	}{
		"right prices":    {config: priced("1.25")},
		"prices too low":  {config: priced("0.5"), differs: "fell by 22.5, and the gateway recorded 9"},
		"prices too high": {config: priced("1.5"), differs: "fell by 22.5, and the gateway recorded 27: prices are too high"},
		"no prices":       {config: gt.Querying, notChecked: "Set prices"},
		"a colleague": {config: priced("1.25"), differs: "fell by 23.75, and the gateway recorded 22.5: someone else",
			between: func(t *testing.T, g *gt.Gateway) { buyPastTheGateway(t, g, "querying") }},
		"a top-up": {config: priced("1.25"), notChecked: "top-up",
			between: func(t *testing.T, g *gt.Gateway) { require.NoError(t, g.Sandbox.TopUp("querying", 500)) }},
		"a top-up smaller than the spending": {config: priced("1.25"), notChecked: "top-up",
			between: func(t *testing.T, g *gt.Gateway) { require.NoError(t, g.Sandbox.TopUp("querying", 4)) }},
		"tasks under way": {config: priced("1.25"),
			between: func(_ *testing.T, g *gt.Gateway) { g.SubmitAll(gt.Prompts(5, `"duration":"3h"`)...) }},
		"another upstream with the key": {config: priced("1.25") + twin,
			between: func(_ *testing.T, g *gt.Gateway) { g.Submit(strings.Replace(gt.Prompt("p", ""), "answers", "twin", 1)) }},
	} {
		t.Run(name, func(t *testing.T) {
			gt.Run(t, gt.Options{Config: c.config, HourlyAudits: true}, func(t *testing.T, g *gt.Gateway) {
				run := func() {
					g.SubmitAll(append(gt.Prompts(9, ""), gt.Prompt("p", gt.Failing))...)
					time.Sleep(time.Hour)
				}
				time.Sleep(time.Minute)
				if run(); c.between != nil {
					c.between(t, g)
				}
				run()

				report := gt.Call[api.Audit](g, http.MethodGet, "/v1/upstreams/answers/audit", "")
				require.NotNil(t, report.Balance)
				assert.False(t, report.Complete, "querying.ai has no list")
				assert.Contains(t, strings.Join(report.NotChecked, " "), c.notChecked)
				if found := g.Findings(diagnosis.AuditDiffers); c.differs == "" {
					assert.Empty(t, found)
				} else if assert.Len(t, found, 1) {
					assert.Equal(t, diagnosis.Note, found[0].Level)
					assert.Contains(t, found[0].Message, c.differs)
				}
			})
		})
	}
}

func TestCloroNeedsNoPricesForItsBalanceToBeChecked(t *testing.T) {
	gt.Run(t, gt.Options{Config: gt.AtSandbox("cloro"), HourlyAudits: true}, func(t *testing.T, g *gt.Gateway) {
		time.Sleep(time.Minute)
		g.Await(g.Submit(`{"input":{"taskType":"GEMINI","payload":{"prompt":"p","country":"US"}}}`).ID)
		report := auditOf(g, "up", "")
		assert.Positive(t, report.Balance.FellBy)
		assert.Equal(t, report.Balance.Recorded, report.Balance.FellBy)
		buyPastTheGateway(t, g, "cloro")
		assert.Equal(t, 1, auditOf(g, "up", "").Counts.CostDiffers)
	})
}

func TestAGapThatRecentTasksMayExplainIsNotCalledClean(t *testing.T) {
	gt.Run(t, gt.Options{Config: gt.Querying + "    prices: {default: 1}\n"}, func(t *testing.T, g *gt.Gateway) {
		assert.Contains(t, strings.Join(auditOf(g, "answers", "").NotChecked, " "), "first time")
		g.Await(g.Submit(gt.Prompt("p", "")).ID)
		report := gt.Call[api.Audit](g, http.MethodPost, "/v1/upstreams/answers/audit", "")
		assert.Empty(t, report.Differences)
		assert.Contains(t, strings.Join(report.NotChecked, " "), "recent tasks")
		assert.Equal(t, 1, auditOf(g, "answers", "").Counts.CostDiffers)
	})
}

func TestAJobWithATasksTagIsItsDuplicate(t *testing.T) {
	gt.Run(t, gt.Options{Config: gt.AtSandbox("dataforseo")}, func(t *testing.T, g *gt.Gateway) {
		done := g.Await(g.Submit(`{"input":{"keyword":"p"}}`).ID)
		again := `[{"keyword":"p","tag":"` + task.Tag{Serial: done.ID.Serial()}.String() + `"}]`
		second, err := g.Sandbox.Buy(sandbox.Purchase{Vendor: "dataforseo", Body: []byte(again)})
		require.NoError(t, err)

		report := auditOf(g, "up", "?adopt=true")

		require.Equal(t, api.AuditCounts{Matched: 1, Duplicate: 1}, report.Counts)
		assert.EqualValues(t, second, report.Differences[0].UpstreamID)
		assert.EqualValues(t, done.ID, report.Differences[0].TaskID)
		assert.Len(t, g.Tasks(""), 1, "a duplicate is not adopted")
	})
}
