package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/api"
)

const subscriberSecret = "whsec_c2VjcmV0LW9mLXRoZS1lMmUtc3Vic2NyaWJlcg=="

// subscriber is an application that takes deliveries, and verifies every one.
type subscriber struct {
	*httptest.Server
	// retry is its setting of that name, without the brackets.
	retry string
	// While down it drops connections. While flaky it fails every third request.
	down, flaky       atomic.Bool
	requests, dropped atomic.Int64

	mu          sync.Mutex
	events      []api.Event
	traceparent string
}

func newSubscriber(t *testing.T, retry string) *subscriber {
	verifier, err := standardwebhooks.NewWebhook(subscriberSecret)
	require.NoError(t, err)
	s := &subscriber{retry: retry}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil { // the sender was killed
			panic(http.ErrAbortHandler)
		}
		var event api.Event
		assert.NoError(t, verifier.Verify(body, r.Header))
		assert.NoError(t, json.Unmarshal(body, &event))
		assert.Equal(t, event.ID, r.Header.Get("webhook-id"))
		if s.down.Load() {
			s.dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
		if s.requests.Add(1)%3 == 0 && s.flaky.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events, s.traceparent = append(s.events, event), r.Header.Get("traceparent")
	}))
	t.Cleanup(s.Close)
	return s
}

// received returns the events that it acknowledged, each id once.
func (s *subscriber) received() []api.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(s.events), func(e api.Event) bool {
		repeated := seen[e.ID]
		seen[e.ID] = true
		return repeated
	})
}

// awaitDeliveries returns when none is left, replaying dead ones as an operator would.
func (c client) awaitDeliveries() (replayed int) {
	c.t.Helper()
	until(c.t, "every event is delivered", func() bool {
		var left api.Deliveries
		for _, u := range read[api.UpstreamList](c, "/v1/upstreams").Upstreams {
			left.Pending, left.Dead = left.Pending+u.Deliveries.Pending, left.Dead+u.Deliveries.Dead
		}
		if left.Dead > 0 {
			if a := c.post("/v1/deliveries/replay?subscriber=app", nil); a.ok() {
				replayed += decode[api.Bulk](c.t, a).Changed
			}
		}
		return left == api.Deliveries{}
	})
	return replayed
}
