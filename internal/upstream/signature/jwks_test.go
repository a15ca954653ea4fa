package signature

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/sandbox"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

func TestKeysAreCachedRotatedAndOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		published, fetches, down := byte(1), 0, false
		vendor := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if fetches++; down {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			public, _ := keyPair(published)
			fmt.Fprintf(w, `{"keys": [{"kty": "RSA"}, {"crv": "Ed25519", "x": %q}]}`, base64.RawURLEncoding.EncodeToString(public))
		})
		v, err := New(
			Scheme{Algorithm: Ed25519, Header: "Sig", Encoding: Hex, Signed: "{body}", JWKSURL: "http://vendor.test/jwks"},
			nil, upstream.Client{Transport: sandbox.Transport(vendor), MaxReply: 1 << 20})
		require.NoError(t, err)
		verify := func(key byte) error {
			_, private := keyPair(key)
			return v.Verify(t.Context(), webhook(body, "Sig", hex.EncodeToString(ed25519.Sign(private, []byte(body)))))
		}

		for range 5 {
			require.NoError(t, verify(1))
			require.ErrorIs(t, verify(9), task.ErrUnauthenticated)
		}
		require.Equal(t, 1, fetches)

		published = 2
		time.Sleep(time.Minute)
		require.NoError(t, verify(2))
		require.ErrorIs(t, verify(1), task.ErrUnauthenticated)

		down = true
		time.Sleep(2 * time.Hour)
		require.NoError(t, verify(2))

		time.Sleep(24 * time.Hour)
		err = verify(2)
		require.ErrorContains(t, err, "HTTP 502")
		require.NotErrorIs(t, err, task.ErrUnauthenticated, "the sender should try again")
	})
}
