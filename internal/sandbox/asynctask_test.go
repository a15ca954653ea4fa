package sandbox_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/gateway/gateway/internal/sandbox"
)

const (
	queryingTasks = "/querying/v1/async/task"
	cloroTasks    = "/cloro/v1/async/task"
)

// task is a request that both vendors accept. more is further members, each after a comma.
func task(steering, more string) string {
	return fmt.Sprintf(`{"taskType":"GEMINI","webhook":{"url":%q},"payload":{"prompt":"shoes","country":"US","sandbox":{%s}}%s}`,
		hookURL, steering, more)
}

func TestQueryingTaskFromSubmitToExpiry(t *testing.T) {
	simulate(t, sandbox.Options{ResultSize: 2048}, func(t *testing.T, r *rig) {
		accepted := r.post(queryingTasks, task(`"duration":"30h","requeue":true`, `,"priority":99`))
		assert.Equal(t, "10", accepted.get("task.priority"))
		url := queryingTasks + "/" + accepted.get("task.id")

		seen := []string{r.get(url).get("task.status")}
		for range 4 {
			pass(8 * time.Hour)
			seen = append(seen, r.get(url).get("task.status"))
		}
		assert.Equal(t, []string{"QUEUED", "PROCESSING", "QUEUED", "PROCESSING", "COMPLETED"}, seen)

		run := r.Ledger().Runs[0]
		assert.Equal(t, sandbox.Webhooks{Sent: 1, Acknowledged: 1}, run.Webhooks)
		assert.Equal(t, 5, run.Polls)
		assert.Equal(t, run.Result, gjson.Get(r.webhooks()[0].body, "response").Raw)
		assert.Len(t, gjson.Get(run.Result, "text").Str, 2048)

		pass(22*time.Hour - time.Second)
		assert.Equal(t, run.Result, gjson.Get(r.get(url).body, "response").Raw)
		pass(time.Second)
		assert.Equal(t, "NOT_FOUND", r.get(url).get("error.code"))
	})
}

func TestFailureShapes(t *testing.T) {
	simulate(t, sandbox.Options{}, func(t *testing.T, r *rig) {
		text := r.post(queryingTasks, task(`"fail":true,"error_shape":"string"`, "")).get("task.id")
		object := r.post(queryingTasks, task(`"fail":true,"error_shape":"object"`, "")).get("task.id")
		cloro := r.post(cloroTasks, task(`"fail":true`, "")).get("task.id")
		pass(time.Minute)
		assert.Regexp(t, "^ENGINE_TIMEOUT: ", r.get(queryingTasks+"/"+text).get("error"))
		assert.Equal(t, "ENGINE_TIMEOUT", r.get(queryingTasks+"/"+object).get("error.code"))
		assert.Equal(t, "INTERNAL_SERVER_ERROR", r.get(cloroTasks+"/"+cloro).get("response.error.code"))
	})
}

func TestInvalidSubmitsNameTheCauseAndRunNothing(t *testing.T) {
	simulate(t, sandbox.Options{}, func(t *testing.T, r *rig) {
		for _, c := range []struct{ url, body, want string }{
			{queryingTasks, `{`, "JSON"},
			{queryingTasks, `{"payload":{"prompt":"p"}}`, "taskType"},
			{queryingTasks, `{"taskType":"GEMINI","payload":{}}`, "prompt"},
			{queryingTasks, task(`"drop_webhok":true`, ""), "drop_webhok"},
			{queryingTasks, task("", `,"webhook":{"url":"/relative"}`), "webhook URL"},
			{cloroTasks, task("", `,"priority":11`), "priority"},
			{cloroTasks, task("", `,"extra":1`), "extra"},
			{cloroTasks, `{"taskType":"GEMINI","payload":{"prompt":"p","country":"us"}}`, "country"},
		} {
			refused := r.post(c.url, c.body)
			assert.Equal(t, http.StatusBadRequest, refused.status, c.body)
			assert.Contains(t, refused.get("error.message"), c.want)
		}
		assert.Zero(t, r.Totals().Runs)
	})
}

func TestIdempotencyKeys(t *testing.T) {
	simulate(t, sandbox.Options{}, func(t *testing.T, r *rig) {
		body := task("", `,"idempotencyKey":"k1"`)
		for _, url := range []string{queryingTasks, cloroTasks} {
			id := r.post(url, body).get("task.id")
			again := r.post(url, body)
			assert.Equal(t, http.StatusConflict, again.status)
			assert.Equal(t, id, again.get("error.details.taskId"))
		}
		r.SetFaults(sandbox.Faults{AnonymousConflicts: true})
		assert.Empty(t, r.post(cloroTasks, body).get("error.details.taskId"))
		assert.Equal(t, "k1", r.get(cloroTasks+"/k1").get("task.idempotencyKey"))

		pass(24 * time.Hour)
		assert.Equal(t, http.StatusNotFound, r.get(cloroTasks+"/k1").status, "cloro counts from creation")
		assert.Equal(t, http.StatusOK, r.post(cloroTasks, body).status, "and frees the key")
		pass(time.Hour)
		assert.Equal(t, http.StatusConflict, r.post(queryingTasks, body).status)
	})
}

func TestPlanLimit(t *testing.T) {
	simulate(t, sandbox.Options{PlanLimit: 1, MinDuration: 10 * time.Second}, func(t *testing.T, r *rig) {
		r.post(queryingTasks, task("", ""))
		refused := r.post(queryingTasks, task("", ""))
		assert.Equal(t, "PLAN_CONCURRENCY_LIMIT", refused.get("error.code"))
		assert.Equal(t, "1", refused.header.Get("Retry-After"))
		for _, priority := range []string{"1", "2", "9"} {
			assert.Equal(t, http.StatusOK, r.post(cloroTasks, task("", `,"priority":`+priority)).status)
		}
		pass(time.Minute)

		ledger := r.Ledger()
		var took []float64
		for _, run := range ledger.Runs[1:] {
			took = append(took, run.FinishedAt.Sub(run.CreatedAt).Seconds())
		}
		assert.Equal(t, []float64{10, 30, 20}, took, "cloro queues, by priority")
		assert.InDelta(t, 30, ledger.Vendors["cloro"].BusySlotSeconds, 1e-6)
		assert.Equal(t, 1, ledger.Totals.Refused)
	})
}

func TestAccountRefusals(t *testing.T) {
	simulate(t, sandbox.Options{Credits: 2, RateLimit: 2}, func(t *testing.T, r *rig) {
		assert.Equal(t, http.StatusOK, r.post(queryingTasks, task(`"fail":true`, "")).status)
		assert.Equal(t, http.StatusPaymentRequired, r.post(queryingTasks, task("", "")).status)
		assert.Equal(t, http.StatusTooManyRequests, r.post(queryingTasks, task("", "")).status)
		assert.Equal(t, http.StatusForbidden, r.post(cloroTasks, task("", "")).status)
		pass(time.Minute)
		assert.Equal(t, "2", r.get("/querying/v1/credits").get("remaining"), "a failure is free")

		r.SetFaults(sandbox.Faults{RevokedKey: true})
		assert.Equal(t, "INVALID_OR_EXPIRED_API_KEY", r.get("/cloro/v1/credits").get("error.code"))
		r.header.Set("Authorization", "bearer "+sandbox.DefaultAPIKey)
		assert.Equal(t, "MISSING_API_KEY", r.get("/cloro/v1/credits").get("error.code"))
	})
}

func TestCloroSignsEachOfFiveAttempts(t *testing.T) {
	simulate(t, sandbox.Options{WebhookSecret: "whsec_text"}, func(t *testing.T, r *rig) {
		r.hookStatus = http.StatusServiceUnavailable
		id := r.post(cloroTasks, task("", "")).get("task.id")
		pass(2 * time.Hour)

		hooks := r.webhooks()
		require.Len(t, hooks, 5)
		assert.Equal(t, 30*time.Minute, hooks[4].at.Sub(hooks[0].at))
		for i, hook := range hooks {
			mac := hmac.New(sha256.New, []byte("whsec_text"))
			mac.Write(fmt.Appendf(nil, "%d.%s", hook.at.Unix(), hook.body))
			assert.Equal(t, fmt.Sprintf("v1=%x", mac.Sum(nil)), hook.header.Get("X-Cloro-Signature"))
			assert.Equal(t, fmt.Sprintf("%s-%d", id, i+1), hook.header.Get("X-Cloro-Webhook-Id"))
		}
		assert.JSONEq(t, `{"url":"`+hookURL+`","delivered":false,"deliveredAt":null}`, r.get(cloroTasks+"/"+id).get("webhook"))
	})
}
