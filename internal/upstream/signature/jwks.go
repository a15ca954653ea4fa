package signature

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gateway/gateway/internal/upstream"
)

const (
	// Keys are fetched anew after refreshAfter, and used until staleAfter if that fails.
	refreshAfter = time.Hour
	staleAfter   = 24 * time.Hour
	// fetchGap keeps bad signatures, or an outage, from causing a fetch each.
	fetchGap     = 10 * time.Second
	fetchTimeout = 5 * time.Second
)

// keySet is the cached Ed25519 keys of a JWKS document.
type keySet struct {
	url    string
	client upstream.Client
	cached atomic.Pointer[cachedKeys]
	// fetching is a lock that a context can give up on.
	fetching chan struct{}
}

type cachedKeys struct {
	keys           [][]byte
	fetched, tried time.Time
	err            error // of the last try
}

func newKeySet(url string, client upstream.Client) *keySet {
	s := &keySet{url: url, client: client, fetching: make(chan struct{}, 1)}
	s.cached.Store(&cachedKeys{})
	return s
}

// contains reports whether any key matches. If none does, the vendor may have
// rotated its keys, so they are fetched again.
func (s *keySet) contains(ctx context.Context, matches func(key []byte) bool) (bool, error) {
	if c := s.cached.Load(); time.Since(c.fetched) < refreshAfter && slices.ContainsFunc(c.keys, matches) {
		return true, nil
	}
	select {
	case s.fetching <- struct{}{}:
	case <-ctx.Done():
		return false, ctx.Err()
	}
	c := s.refresh(ctx)
	<-s.fetching
	if time.Since(c.fetched) < staleAfter && slices.ContainsFunc(c.keys, matches) {
		return true, nil
	}
	return false, c.err
}

func (s *keySet) refresh(ctx context.Context) cachedKeys {
	c := *s.cached.Load()
	if time.Since(c.tried) < fetchGap {
		return c
	}
	// The answer serves other webhooks too, so this sender's leaving must not end it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	keys, err := s.fetch(ctx)
	if c.tried = time.Now(); err != nil {
		c.err = fmt.Errorf("fetch the vendor's signing keys: %w", err)
	} else {
		c.keys, c.fetched, c.err = keys, c.tried, nil
	}
	s.cached.Store(&c)
	return c
}

func (s *keySet) fetch(ctx context.Context) ([][]byte, error) {
	reply, err := s.client.Do(ctx, upstream.Request{Method: http.MethodGet, URL: s.url})
	if err != nil {
		return nil, err
	}
	if reply.Status != http.StatusOK {
		return nil, fmt.Errorf("HTTP %d", reply.Status)
	}
	var document struct{ Keys []struct{ Crv, X string } }
	if err := json.Unmarshal(reply.Body, &document); err != nil {
		return nil, err
	}
	var keys [][]byte
	for _, jwk := range document.Keys {
		key, err := Base64.decode(jwk.X)
		if err == nil && len(key) == ed25519.PublicKeySize && (jwk.Crv == "" || jwk.Crv == "Ed25519") {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("the document has no Ed25519 key")
	}
	return keys, nil
}
