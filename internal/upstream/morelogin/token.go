package morelogin

import (
	"context"
	"time"

	"github.com/gateway/gateway/internal/task"
)

const tokenLifetime = time.Hour

// tokenCache holds the Open API's access token.
type tokenCache struct {
	// lock is held through a refresh, so that many workers make one token call.
	// It is a channel so that a worker can stop waiting for it.
	lock    chan struct{}
	token   string
	renewAt time.Time
}

func newTokenCache() *tokenCache { return &tokenCache{lock: make(chan struct{}, 1)} }

// token returns a valid access token, and a new one in place of refused.
func (s *session) token(ctx context.Context, refused string) (string, *fault) {
	cache := s.tokens
	select {
	case cache.lock <- struct{}{}:
		defer func() { <-cache.lock }()
	case <-ctx.Done():
		return "", newFault(task.Deferred, "timed out waiting for an access token")
	}
	asked := time.Now()
	if cache.token != refused && asked.Before(cache.renewAt) {
		return cache.token, nil
	}
	cache.renewAt = time.Time{}

	grant := object{}.with("grant_type", "client_credentials").
		with("client_id", s.account.ClientID).with("client_secret", s.account.ClientSecret)
	r, f := s.call(ctx, "/oauth2/token", grant, "", s.account.Scrubber())
	token := r.data.Get("access_token").String()
	if f == nil && token == "" {
		f = r.lacks("access_token")
	}
	if f != nil {
		return "", withoutToken(f)
	}
	lifetime := tokenLifetime
	if seconds := r.data.Get("expires_in").Int(); seconds > 0 && seconds < int64(lifetime.Seconds()) {
		lifetime = time.Duration(seconds) * time.Second
	}
	cache.token, cache.renewAt = token, asked.Add(lifetime*9/10)
	return token, nil
}

// withoutToken turns the failure of the token call into that of the call which
// needed it. That one never left, and is not itself at fault.
func withoutToken(f *fault) *fault {
	out := newFault(task.Deferred, "access token: "+f.Detail)
	out.RequestID, out.RetryAfter, out.Cause = f.RequestID, f.RetryAfter, f.Cause
	switch {
	case f.Verdict == task.Rejected:
		out.Cause = task.BadKey
	case f.Verdict != task.Deferred:
		out.Cause = task.Unavailable
	}
	return out
}
