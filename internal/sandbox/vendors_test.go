package sandbox_test

import (
	"fmt"
	"net/http"
	"path"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/sandbox"
)

// contract is what a client has to know of a vendor.
type contract struct {
	name, auth string
	submit     string
	input      string // with %s for the steering
	pollURL    func(accepted message) string
	cancel     func(r *rig, pollURL string) message
	failure    string        // path of the reason in a poll's reply
	window     time.Duration // zero for none
	attempts   int           // at a webhook that is never acknowledged
}

func member(prefix, name string) func(message) string {
	return func(m message) string { return prefix + m.get(name) }
}

func postTo(suffix string) func(*rig, string) message {
	return func(r *rig, url string) message { return r.post(url+suffix, "") }
}

var (
	replicate = contract{
		name: "replicate", auth: "Bearer ", submit: "/v1/predictions",
		input:   `{"version":"v","webhook":"` + hookURL + `","input":{"prompt":"p","sandbox":{%s}}}`,
		pollURL: member("", "urls.get"), cancel: postTo("/cancel"), failure: "error", window: time.Hour, attempts: 5,
	}
	openAI = contract{
		name: "openai-responses", auth: "Bearer ", submit: "/v1/responses",
		input:   `{"model":"m","input":"p","background":true,"sandbox":{%s}}`,
		pollURL: member("/openai-responses/v1/responses/", "id"), cancel: postTo("/cancel"),
		failure: "error.message", window: 10 * time.Minute, attempts: 17,
	}
	fal = contract{
		name: "fal", auth: "Key ", submit: "/acme/flux/dev?fal_webhook=" + hookURL, input: `{"prompt":"p","sandbox":{%s}}`,
		pollURL: member("", "status_url"), failure: "error", window: time.Hour, attempts: 11,
		cancel: func(r *rig, url string) message {
			return r.do(http.MethodPut, url[:len(url)-len("status")]+"cancel", "")
		},
	}
	assemblyAI = contract{
		name: "assemblyai", submit: "/v2/transcript",
		input: `{"audio_url":"https://example.org/a.mp3","webhook_url":"` + hookURL + `",
			"webhook_auth_header_name":"x-hook","webhook_auth_header_value":"sesame","sandbox":{%s}}`,
		pollURL: member("/assemblyai/v2/transcript/", "id"), failure: "error", attempts: 10,
	}
	runPod = contract{
		name: "runpod", auth: "Bearer ", submit: "/v2/ep/run",
		input:   `{"webhook":"` + hookURL + `","input":{"prompt":"p","sandbox":{%s}}}`,
		pollURL: member("/runpod/v2/ep/status/", "id"), failure: "error", window: 30 * time.Minute, attempts: 3,
		cancel: func(r *rig, url string) message { return r.post("/runpod/v2/ep/cancel/"+path.Base(url), "") },
	}
	google = contract{
		name: "google-operations", auth: "Bearer ", submit: "/v1/models/m:run", input: `{"prompt":"p","sandbox":{%s}}`,
		pollURL: member("/google-operations/v1/", "name"), cancel: postTo(":cancel"),
		failure: "error.message", window: 30 * 24 * time.Hour,
	}
	http202 = contract{
		name: "http-202", auth: "Bearer ", submit: "/jobs", input: `{"prompt":"p","sandbox":{%s}}`,
		pollURL: func(m message) string { return m.header.Get("Location") },
		cancel:  func(r *rig, url string) message { return r.do(http.MethodDelete, url, "") },
		failure: "error.message", window: 24 * time.Hour,
	}
)

func (c contract) simulate(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	simulate(t, sandbox.Options{AccountWebhookURL: hookURL, MinDuration: 10 * time.Second}, func(t *testing.T, r *rig) {
		r.header.Set("Authorization", c.auth+sandbox.DefaultAPIKey)
		test(t, r)
	})
}

func (c contract) url() string { return "/" + c.name + c.submit }

func (c contract) start(r *rig, steering string) message {
	r.t.Helper()
	accepted := r.post(c.url(), fmt.Sprintf(c.input, steering))
	require.Less(r.t, accepted.status, 300, accepted.body)
	return accepted
}

func eachVendor(t *testing.T, test func(*testing.T, *rig, contract)) {
	for _, c := range []contract{replicate, openAI, fal, assemblyAI, runPod, google, http202} {
		t.Run(c.name, func(t *testing.T) {
			c.simulate(t, func(t *testing.T, r *rig) { test(t, r, c) })
		})
	}
}

func TestEachVendorShowsTheLedgersResultForItsWindow(t *testing.T) {
	eachVendor(t, func(t *testing.T, r *rig, c contract) {
		accepted := c.start(r, "")
		url := c.pollURL(accepted)
		if c.name == "fal" {
			url = accepted.get("response_url")
		}
		early := r.get(url)
		pass(10 * time.Second)
		result := r.Ledger().Runs[0].Result
		require.NotEmpty(t, result)
		assert.NotContains(t, early.body, result)

		pass(max(0, c.window-time.Second))
		assert.Contains(t, r.get(url).body, result)
		pass(time.Second)
		if c.window > 0 {
			assert.NotContains(t, r.get(url).body, result)
		}
	})
}

func TestEachVendorReportsAFailureAfterReadErrors(t *testing.T) {
	eachVendor(t, func(t *testing.T, r *rig, c contract) {
		url := c.pollURL(c.start(r, `"fail":true,"read_errors":1`))
		pass(time.Minute)
		assert.Equal(t, http.StatusServiceUnavailable, r.get(url).status)
		assert.Equal(t, "the engine gave no answer", r.get(url).get(c.failure))
	})
}

func TestEachVendorRetriesAWebhookAsOftenAsItSays(t *testing.T) {
	eachVendor(t, func(t *testing.T, r *rig, c contract) {
		r.hookStatus = http.StatusServiceUnavailable
		c.start(r, "")
		pass(73 * time.Hour)
		assert.Len(t, r.webhooks(), c.attempts)
	})
}

func TestEachVendorRunsATaskWhoseReplyIsLost(t *testing.T) {
	eachVendor(t, func(t *testing.T, r *rig, c contract) {
		_, err := r.try(http.MethodPost, c.url(), fmt.Sprintf(c.input, `"lose_reply":true`))
		require.Error(t, err)
		pass(time.Minute)
		assert.Equal(t, "succeeded", r.Ledger().Runs[0].Outcome)
		assert.Len(t, r.webhooks(), min(1, c.attempts))
	})
}

func TestEachVendorCancelsOnlyOpenTasks(t *testing.T) {
	eachVendor(t, func(t *testing.T, r *rig, c contract) {
		if c.cancel == nil {
			t.Skip("has no cancel call")
		}
		first, second := c.pollURL(c.start(r, "")), c.pollURL(c.start(r, ""))
		assert.Less(t, c.cancel(r, first).status, 300)
		pass(time.Minute)
		c.cancel(r, second)
		runs := r.Ledger().Runs
		assert.Equal(t, "cancelled", runs[0].Outcome)
		assert.Equal(t, "succeeded", runs[1].Outcome)
	})
}

func TestEachVendorRefusesBadCalls(t *testing.T) {
	eachVendor(t, func(t *testing.T, r *rig, c contract) {
		misspelt := r.post(c.url(), fmt.Sprintf(c.input, `"fial":true`))
		assert.Equal(t, 4, misspelt.status/100)
		assert.Contains(t, misspelt.body, "fial")

		r.header.Set("Authorization", "Token "+sandbox.DefaultAPIKey)
		assert.Equal(t, http.StatusUnauthorized, r.post(c.url(), fmt.Sprintf(c.input, "")).status)
		assert.Zero(t, r.Totals().Runs)
	})
}
