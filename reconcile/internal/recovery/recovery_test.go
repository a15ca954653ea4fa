package recovery_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/diagnosis"
	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	gt "github.com/gateway/gateway/internal/testkit/gatewaytest"
)

func TestALostReplyIsRecoveredAtEachVendorThatAllowsIt(t *testing.T) {
	for profile := range requests {
		t.Run(profile, func(t *testing.T) {
			faults := losingReplies
			faults.ListLag, faults.ClockAhead = sandbox.Duration(20*time.Second), sandbox.Duration(4*time.Minute)
			gt.Run(t, world(profile, faults), func(t *testing.T, g *gt.Gateway) {
				buy(t, g, profile, "before")
				id := lose(g, request(profile, "own"))
				buy(t, g, profile, "after")

				ended, runs := g.Await(id), g.Sandbox.Ledger().Runs
				require.Len(t, runs, 3)
				assert.Equal(t, task.Succeeded, ended.State)
				assert.EqualValues(t, runs[1].ID, ended.UpstreamID)
				assert.Contains(t, g.Decisions(id), task.Recovered)
				var traced []string
				for _, span := range g.Spans.GetSpans() {
					if span.SpanContext.TraceID().String() == string(ended.TraceID) {
						traced = append(traced, fmt.Sprint(span.Attributes))
					}
				}
				assert.Contains(t, strings.Join(traced, ""), string(task.Recovered))
			})
		})
	}
}

func TestAColleaguesEqualJobLeavesTheChoiceToAPerson(t *testing.T) {
	faults := losingReplies
	faults.ListLag = sandbox.Duration(15500 * time.Millisecond)
	// The colleague's job is listed before the third walk, and the task's own after it.
	gt.Run(t, pollOnly(world("replicate", faults)), func(t *testing.T, g *gt.Gateway) {
		colleagues := buy(t, g, "replicate", "cat")
		time.Sleep(1500 * time.Millisecond)
		id := lose(g, request("replicate", "cat"))
		time.Sleep(10 * time.Minute)

		require.Equal(t, task.Unknown, g.Get(id).State)
		found := candidates(g, id)
		require.Len(t, found.Candidates, 2)
		assert.True(t, found.Complete)
		assert.Equal(t, colleagues, found.Candidates[0].UpstreamID)
		assert.Equal(t, []string{"input", "kind", "time"}, found.Candidates[1].Evidence)
		assert.Equal(t, http.StatusOK, attach(g, id, found.Candidates[1].UpstreamID, false).Status)
	})
}

func TestATaskWhoseRequestWasLostTakesNoOtherTasksEqualJob(t *testing.T) {
	other := strings.Replace(gt.AtSandbox("replicate"), "upstreams:\n  up:", "  other:", 1)
	at := func(upstream string) string {
		return gt.WithMembers(request("replicate", "cat"), `"upstream":"`+upstream+`"`)
	}
	const ops, shop = "the-operators-token", "the-token-of-the-shop"
	var slow slowReplies
	for name, rival := range map[string]func(g *gt.Gateway){
		"that has moved to the archive": func(g *gt.Gateway) {
			g.Sandbox.SetFaults(sandbox.Faults{ListLag: sandbox.Duration(5 * time.Minute)})
			g.Submit(at("up"))
		},
		"of another upstream":                  func(g *gt.Gateway) { g.Sandbox.SetFaults(sandbox.Faults{}); g.Submit(at("other")) },
		"of another upstream, also unknown":    func(g *gt.Gateway) { lose(g, at("other")) },
		"of another application, also unknown": func(g *gt.Gateway) { g.Token = shop; lose(g, at("up")) },
		"of another application, declared failed": func(g *gt.Gateway) {
			g.Token = shop
			gt.Resolve(g, lose(g, at("up")), `{"state":"failed"}`)
		},
		"of another application, whose reply is slow": func(g *gt.Gateway) {
			g.Token = shop
			g.Sandbox.SetFaults(sandbox.Faults{DropWebhooks: 1})
			slow.by(25 * time.Second)
			g.Submit(at("up"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := pollOnly(world("replicate", losingRequests))
			o.Config += other + "api_tokens: [" + ops + "]\napps: {shop: {tokens: [" + shop + "]}}\narchive: {after: 10s}\n"
			o.Tick, o.Intercept = 20*time.Second, slow.intercept
			slow.by(0)
			gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
				g.Token = ops
				id := lose(g, at("up"))
				g.Sandbox.SetFaults(losingReplies)
				rival(g)
				time.Sleep(7 * time.Minute)

				g.Token = ops
				require.Equal(t, 1, g.Sandbox.Totals().Runs)
				assert.Equal(t, task.Unknown, g.Get(id).State)
			})
		})
	}
}

func TestATaskThatWasDeclaredFailedStillMayHaveBoughtAJobOfItsOwnModel(t *testing.T) {
	const ops, shop = "the-operators-token", "the-token-of-the-shop"
	o := pollOnly(world("replicate", losingRequests, "params: {model: sandbox/other}"))
	o.Config += "api_tokens: [" + ops + "]\napps: {shop: {tokens: [" + shop + "]}}\n"
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		g.Token = ops
		id := lose(g, request("replicate", "cat"))
		g.Sandbox.SetFaults(losingReplies)
		g.Token = shop
		require.Equal(t, http.StatusOK, gt.Resolve(g, lose(g, request("replicate", "cat")), `{"state":"failed"}`).Status)
		time.Sleep(5 * time.Minute)

		g.Token = ops
		assert.Equal(t, task.Unknown, g.Get(id).State)
	})
}

func TestARecoveredTaskCostsWhatItsLostReplyWouldHaveSaid(t *testing.T) {
	gt.Run(t, world("dataforseo", losingReplies), func(t *testing.T, g *gt.Gateway) {
		assert.Equal(t, "1", g.Await(lose(g, request("dataforseo", "own"))).Cost.String())
	})
}

func TestATaskOlderThanKeepTakesNoJobOfAPurgedTask(t *testing.T) {
	o := pollOnly(world("replicate", losingRequests, "keep: 1m"))
	o.Tick = 20 * time.Second
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		id := lose(g, request("replicate", "cat"))
		g.Sandbox.SetFaults(sandbox.Faults{})
		g.Submit(request("replicate", "cat"))
		g.Until("the equal task is purged", func() bool { return len(g.Tasks("")) == 1 })
		time.Sleep(3 * time.Minute)
		assert.Equal(t, task.Unknown, g.Get(id).State)
	})
}

func TestOnlyAJobWithTheTasksTagIsCancelled(t *testing.T) {
	for profile, want := range map[string]task.State{"openai-batch": task.Cancelled, "replicate": task.Succeeded} {
		gt.Run(t, lasting(10*time.Minute, pollOnly(world(profile, losingReplies))), func(t *testing.T, g *gt.Gateway) {
			id := lose(g, request(profile, "own"))
			gt.CancelTask(g, id)
			if want == task.Succeeded {
				assert.Contains(t, g.AwaitFinding(diagnosis.CancelFailed).Message, "without a tag")
				assert.Equal(t, http.StatusConflict, g.Do(http.MethodPost, "/v1/tasks/"+string(id)+"/cancel", "").Status)
			}
			assert.Equal(t, want, g.Await(id).State)
			assert.EqualValues(t, want, g.Sandbox.Ledger().Runs[0].Outcome)
		})
	}
}

func TestARestoredTaskTakesTheJobWithItsTag(t *testing.T) {
	gt.Run(t, world("openai-batch", sandbox.Faults{}, "prices: {default: 2}"), func(t *testing.T, g *gt.Gateway) {
		bought, unsent := restored(t, g, request("openai-batch", "")), restored(t, g, request("openai-batch", ""))
		body := fmt.Appendf(nil, `{"input_file_id":%q,"endpoint":"/v1/chat/completions","completion_window":"24h","metadata":{"gateway_tag":%q}}`, sandbox.ExampleFile, bought.Tag())
		job, err := g.Sandbox.Buy(sandbox.Purchase{Vendor: "openai-batch", Body: body})
		require.NoError(t, err)

		ended := g.Await(bought.ID)
		assert.EqualValues(t, job, ended.UpstreamID)
		assert.Equal(t, "2", ended.Cost.String())
		assert.EqualValues(t, task.Restored, g.Get(unsent.ID).Reason)
		assert.Zero(t, g.Sandbox.Totals().Submits)
	})
}

func TestARestoredTaskWithoutATagGetsOnlyCandidates(t *testing.T) {
	var l lists
	gt.Run(t, l.watch(pollOnly(world("replicate", sandbox.Faults{}))), func(t *testing.T, g *gt.Gateway) {
		id := restored(t, g, request("replicate", "cat")).ID
		job := buy(t, g, "replicate", "cat")
		time.Sleep(10 * time.Minute)
		walks, _ := l.read()
		assert.Empty(t, walks)

		require.Len(t, candidates(g, id).Candidates, 1)
		assert.Equal(t, http.StatusConflict, gt.Resolve(g, id, `{"resubmit":true}`).Status)
		require.Equal(t, http.StatusOK, attach(g, id, job, false).Status)
		assert.Equal(t, task.Succeeded, g.Await(id).State)
	})
}

func TestAnAccountsWebhookThatBeatsTheLostReplyIsNotForgotten(t *testing.T) {
	o := world("openai-responses", sandbox.Faults{LoseReplies: 1})
	var slow slowReplies
	o.Intercept = slow.intercept
	slow.by(20 * time.Second)
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		assert.Equal(t, task.Succeeded, g.Await(g.Submit(request("openai-responses", "own")).ID).State)
	})
}

func TestADropInClientThatWaitsGetsItsAnswer(t *testing.T) {
	gt.Run(t, world("replicate", losingReplies), func(t *testing.T, g *gt.Gateway) {
		reply := g.Do(http.MethodPost, "/proxy/up/v1/models/sandbox/model/predictions", `{"input":{"prompt":"cat"}}`, "Prefer", "wait=30")
		assert.Contains(t, reply.Body, `"status":"succeeded"`)
	})
}

func TestResolveRefusesAJobThatIsPlainlyAnothers(t *testing.T) {
	for profile, why := range map[string]string{"replicate": "another input", "openai-responses": "lacks the task's tag", "anthropic-batch": "another input"} {
		gt.Run(t, world(profile, losingRequests), func(t *testing.T, g *gt.Gateway) {
			id, job := lose(g, request(profile, "cat")), buy(t, g, profile, "dog")
			time.Sleep(time.Minute)

			refusal := attach(g, id, job, false)
			assert.Equal(t, http.StatusConflict, refusal.Status, profile)
			assert.Regexp(t, `"code":"mismatch".*`+why, refusal.Body)
			assert.Equal(t, task.Unknown, g.Get(id).State)
			assert.Equal(t, http.StatusBadRequest, gt.Resolve(g, id, `{"resubmit":true,"force":true}`).Status)
			assert.Equal(t, http.StatusOK, attach(g, id, job, true).Status)
		})
	}
}

func TestResolveRefusesAJobThatOnlyTheListShowsToBeAnothers(t *testing.T) {
	const url = "https://example.com/own"
	for profile, c := range map[string]struct{ request, prompt string }{
		"firecrawl":       {`{"input":{"url":"` + url + `"}}`, url},
		"anthropic-batch": {request("anthropic-batch", noRoomForATag), noRoomForATag},
	} {
		t.Run(profile, func(t *testing.T) {
			faults := losingReplies
			faults.ClockBehind = sandbox.Duration(time.Hour)
			gt.Run(t, world(profile, faults), func(t *testing.T, g *gt.Gateway) {
				earlier := buy(t, g, profile, c.prompt)
				time.Sleep(10 * time.Minute)
				id := lose(g, c.request)
				buy(t, g, profile, c.prompt) // so that a person must choose
				other := buy(t, g, profile, "other")
				time.Sleep(10 * time.Minute)
				later := buy(t, g, profile, c.prompt)
				time.Sleep(time.Minute)

				for job, why := range map[string]string{earlier: "created before", later: "created after", other: "another input"} {
					require.Regexp(t, `"code":"mismatch".*`+why, attach(g, id, job, false).Body)
				}
				assert.Equal(t, http.StatusOK, attach(g, id, g.Sandbox.Ledger().Runs[1].ID, false).Status)
			})
		})
	}
}

func TestAnApplicationCannotForceAJobOrLearnWhoseItIs(t *testing.T) {
	const ops, shop = "the-operators-token", "the-token-of-the-shop"
	o := world("openai-batch", sandbox.Faults{LoseReplies: 1, ListLag: sandbox.Duration(time.Hour)})
	o.Config += "api_tokens: [" + ops + "]\napps: {shop: {tokens: [" + shop + "], may_track: true}}\n"
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		g.Token = ops
		others := lose(g, request("openai-batch", ""))
		g.Token = shop
		id, job := lose(g, request("openai-batch", "")), g.Sandbox.Ledger().Runs[0].ID

		refusal := attach(g, id, job, false)
		assert.Contains(t, refusal.Body, "another task's tag")
		assert.NotContains(t, strings.ToUpper(refusal.Body), others.Serial())
		assert.Equal(t, http.StatusForbidden, attach(g, id, job, true).Status)
	})
}

func TestOnUnknownSendsAgainOnlyWhatNoJobCouldBelongTo(t *testing.T) {
	const setting = "on_unknown: {resubmit_after: 10m}"
	for _, profile := range []string{"replicate", "openai-responses"} {
		gt.Run(t, world(profile, losingRequests, setting), func(t *testing.T, g *gt.Gateway) {
			lost, cancelled := lose(g, request(profile, "lost")), lose(g, request(profile, "cancelled"))
			gt.CancelTask(g, cancelled)
			g.Sandbox.SetFaults(sandbox.Faults{})
			time.Sleep(9*time.Minute + 50*time.Second)
			require.Equal(t, task.Unknown, g.Get(lost).State)
			time.Sleep(time.Minute)
			assert.Equal(t, task.Succeeded, g.Get(lost).State, profile)
			assert.Equal(t, 1, g.Sandbox.Totals().Runs)
		})
	}
	gt.Run(t, pollOnly(world("replicate", losingReplies, setting)), func(t *testing.T, g *gt.Gateway) {
		lose(g, request("replicate", "cat"))
		buy(t, g, "replicate", "cat")
		time.Sleep(20 * time.Minute)
		assert.Equal(t, 1, g.Sandbox.Totals().Submits, "the task has candidates")
	})
	gt.Run(t, world("replicate", losingRequests, "on_unknown: {resubmit_after: 10s}"), func(t *testing.T, g *gt.Gateway) {
		lose(g, request("replicate", "cat"))
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 4, g.Sandbox.Totals().Submits, "every request is lost")
	})
	l := lists{refuse: true}
	gt.Run(t, l.watch(world("replicate", losingRequests, setting)), func(t *testing.T, g *gt.Gateway) {
		lose(g, request("replicate", "cat"))
		time.Sleep(25 * time.Minute)
		walks, _ := l.read()
		assert.Len(t, walks, 3, "each waits out the Retry-After")
		assert.Equal(t, 1, g.Sandbox.Totals().Submits, "the list cannot be read")
	})
}

func TestOnUnknownWaitsForANamedJobThatCannotBeRead(t *testing.T) {
	o := world("openai-responses", sandbox.Faults{LoseReplies: 1, ReadErrors: 1}, "on_unknown: {resubmit_after: 2m}")
	gt.Run(t, o, func(t *testing.T, g *gt.Gateway) {
		id := lose(g, request("openai-responses", "own"))
		time.Sleep(4 * time.Minute)
		g.Sandbox.SetFaults(sandbox.Faults{})
		assert.Equal(t, task.Succeeded, g.Await(id).State)
		assert.Equal(t, 1, g.Sandbox.Totals().Runs)
	})
}

func TestAFindingSaysWhenUnknownTasksHaveStoppedSending(t *testing.T) {
	gt.Run(t, world("replicate", losingRequests, "max_in_flight: 2"), func(t *testing.T, g *gt.Gateway) {
		first := lose(g, request("replicate", "a"))
		assert.Empty(t, g.Findings(diagnosis.PausedUnknown))
		lose(g, request("replicate", "b"))
		assert.Len(t, g.Findings(diagnosis.PausedUnknown), 1)
		gt.Resolve(g, first, `{"state":"failed"}`)
		assert.Empty(t, g.Findings(diagnosis.PausedUnknown))
	})
}
