package cli

import (
	"context"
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

func TestGetAndList(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		r.want(0, "submit", "-u", "answers", "--key", "order-17", input("shoes", `"drop_webhook":true`))
		result := r.want(0, "get", "order-17", "--wait", "--result").out
		run := r.Sandbox.Ledger().Runs[0]
		assert.Equal(t, run.Result, result)
		assert.Regexp(t, `(?s)settled by +poll.*"prompt": "shoes".*poll +settled`, r.want(0, "get", run.ID).out)
		assert.Contains(t, r.want(0, "get", "order-17", "--reply").out, "COMPLETED")
		assert.Contains(t, r.want(exitError, "get", "order-18").err, "no task has")

		r.SubmitAll(gatewaytest.Prompts(tableRows, "")...)
		o := r.want(0, "list")
		assert.Equal(t, 1+tableRows, strings.Count(o.out, "\n"))
		assert.Contains(t, o.err, "There are more")
		assert.Len(t, jsonLines[api.Task](r, "list", "--json"), 1+tableRows)
		rescued := jsonLines[api.Task](r, "list", "-s", " Succeeded,FAILED", "--settled-by", "poll", "--since", "2 hours", "--results")
		require.Len(t, rescued, 1)
		assert.JSONEq(t, result, string(rescued[0].Result))
		assert.Contains(t, r.want(exitBadInput, "list", "-s", "done").err, `"done"`)
	})
}

func TestACancelByFilterSaysWhatGoesOn(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		r.Await(r.Submit(gatewaytest.Prompt("done", "")).ID)
		assert.Empty(t, r.want(0, "cancel", "-u", "answers").err)
		r.Submit(gatewaytest.Prompt("long", `"duration":"1h"`))
		time.Sleep(time.Minute)
		assert.Contains(t, r.want(0, "cancel", "-u", "answers").err, "Not ended yet: 1 task.")
	})
}

func TestPauseCancelAndPoll(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		assert.Contains(t, r.want(0, "pause", "answers").out, "An operator paused submits")
		r.SubmitAll(keyed("a", "p", ""), keyed("b", "p", `,"labels":{"run":"x"}`))
		kept := r.Submit(gatewaytest.Prompt("kept", `"drop_webhook":true`))

		for _, args := range [][]string{{}, {"a", "-u", "answers"}, {"-u", "answers", "--key", ""}, {"-u", "answers", "-l", ""}} {
			r.want(exitBadInput, append([]string{"cancel"}, args...)...)
		}
		assert.Empty(t, r.Tasks("state=cancelled"))
		o := r.want(exitError, "cancel", "nope", "a")
		assert.Contains(t, o.err, "nope")
		assert.Contains(t, o.out, "cancelled")
		assert.Equal(t, []api.Bulk{{Matched: 1, Changed: 1}}, jsonLines[api.Bulk](r, "cancel", "-l", "run:x", "--json"))

		r.want(0, "resume", "answers")
		time.Sleep(10 * time.Second)
		require.False(t, r.Get(kept.ID).State.Ended())
		r.want(0, "poll", string(kept.ID))
		time.Sleep(2 * time.Second)
		assert.Equal(t, task.Succeeded, r.Get(kept.ID).State)
	})
}

func TestResolve(t *testing.T) {
	withRig(t, gatewaytest.Options{Sandbox: sandbox.Options{Faults: sandbox.Faults{LoseRequests: 1}}}, func(t *testing.T, r *rig) {
		r.AwaitState(r.Submit(keyed("a", "p", "")).ID, task.Unknown)
		assert.Contains(t, r.want(exitAttention, "status").out, "1 task may or may not have reached")
		r.want(exitBadInput, "resolve", "a")
		r.want(exitBadInput, "resolve", "a", "--failed", "--resubmit")
		assert.Contains(t, r.want(exitBadInput, "resolve", "a", "--upstream-id", "t-9").err, "no task with the id")

		assert.Equal(t, task.Failed, jsonLines[api.Task](r, "resolve", "a", "--failed", "--json")[0].State)
		r.want(exitError, "resolve", "a", "--resubmit")
	})
}

func TestResolveShowsCandidatesAndNeedsForceForAnothersJob(t *testing.T) {
	o := gatewaytest.Options{Config: gatewaytest.AtSandbox("replicate"), Sandbox: sandbox.Options{Faults: sandbox.Faults{LoseRequests: 1}}}
	withRig(t, o, func(t *testing.T, r *rig) {
		r.AwaitState(r.Submit(`{"key":"a","params":{"model":"sandbox/model"},"input":{"input":{"prompt":"cat"}}}`).ID, task.Unknown)
		assert.Contains(t, r.want(0, "resolve", "a", "--candidates").out, "does not prove")
		time.Sleep(20 * time.Second)
		cat, _ := r.Sandbox.Buy(sandbox.Purchase{Vendor: "replicate", Prompt: "cat"})
		dog, _ := r.Sandbox.Buy(sandbox.Purchase{Vendor: "replicate", Prompt: "dog"})

		shown := r.want(0, "resolve", "a", "--candidates").out
		assert.Regexp(t, cat+".*input, kind", shown)
		assert.NotContains(t, shown, dog)
		assert.Contains(t, r.want(exitError, "resolve", "a", "--upstream-id", dog).err, "another input")
		r.want(0, "resolve", "a", "--upstream-id", dog, "--force")
	})
}

func TestEventsGoOnFromACursorAndFollow(t *testing.T) {
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		first := r.Await(r.Submit(gatewaytest.Prompt("a", "")).ID)
		o := r.want(0, "events")
		assert.Contains(t, o.out, first.ID)
		_, cursor, _ := strings.Cut(strings.TrimSpace(o.err), "--cursor ")
		time.Sleep(time.Second)
		assert.Empty(t, r.want(0, "events", "--since", "0s").out)

		second := r.Submit(gatewaytest.Prompt("b", `"duration":"1m"`))
		var cancel context.CancelFunc
		r.ctx, cancel = context.WithTimeout(r.ctx, 5*time.Minute)
		defer cancel()
		events := jsonLines[api.Event](r, "events", "--follow", "--json", "--cursor", cursor)

		require.Len(t, events, 1)
		assert.Equal(t, second.ID, events[0].Data.ID)
	})
}

func TestEscapesAreShownAsText(t *testing.T) {
	const hostile = "<b>\x1b]0;title\a\u009b2J\u202e\r"
	withRig(t, gatewaytest.Options{}, func(t *testing.T, r *rig) {
		stored := jsonLines[api.Task](r, "submit", "-u", "answers", "--key", "k", "-l", "note:"+hostile, "--wait", input(hostile, ""))
		assert.Equal(t, hostile, stored[0].Labels["note"], "JSON keeps the value")
		for _, args := range [][]string{{"list"}, {"list", "--results"}, {"get", "k"}, {"get", "k", "--json"}, {"events", "--json"}, {"get", hostile}} {
			o := r.run(args...)
			assert.Contains(t, o.out+o.err, "<b>", args)
			assert.False(t, strings.ContainsAny(o.out+o.err, "\x1b\a\u009b\u202e\r"), args)
		}
	})

	refusing := func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":{"code":"NO\u001b[2J\u202eCREDIT","message":"none"}}`, http.StatusPaymentRequired)
		})
	}
	withRig(t, gatewaytest.Options{Intercept: refusing}, func(t *testing.T, r *rig) {
		r.Submit(keyed("k", "p", ""))
		time.Sleep(time.Minute)
		for _, out := range []string{r.run("status").out, r.run("get", "k").out} {
			assert.Contains(t, out, "[2J")
			assert.False(t, strings.ContainsAny(out, "\x1b\u202e"))
		}
	})
}

func TestReachingTheGateway(t *testing.T) {
	withRig(t, gatewaytest.Options{Config: gatewaytest.Querying + "api_tokens: [a-token-for-the-tests]"}, func(t *testing.T, r *rig) {
		o := r.want(exitNoGateway, "status", "--token", "wrong-secret")
		assert.Contains(t, o.err, "GATEWAY_TOKEN")
		assert.NotContains(t, o.err, "wrong-secret")
		r.want(0, "status", "--token", "a-token-for-the-tests", "--api", "localhost:8081/v1/")
		r.want(exitBadInput, "status", "--api", "ftp://localhost")
		r.want(exitBadInput, "status", "--nope")

		r.api = http.NotFoundHandler()
		assert.Contains(t, r.want(exitNoGateway, "status").err, "something else there said 404")
	})
}
