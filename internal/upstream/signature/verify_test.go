package signature

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"net/http"
	"strconv"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
)

const body = `{"id":"u1", "t":"\u003cb\u003e é"}` + "\n"

var (
	now    = time.Unix(1793606400, 0)
	b64    = base64.StdEncoding.EncodeToString
	secret = "whsec_" + b64([]byte("a secret of thirty-two bytes ..."))
	other  = "whsec_" + b64([]byte("another"))
)

func keyPair(seed byte) (ed25519.PublicKey, ed25519.PrivateKey) {
	private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	return private.Public().(ed25519.PublicKey), private
}

func mac(h func() hash.Hash, key, text string) []byte {
	m := hmac.New(h, []byte(key))
	m.Write([]byte(text))
	return m.Sum(nil)
}

func webhook(text string, header ...string) task.Webhook {
	w := task.Webhook{Header: http.Header{}, Raw: []byte(text), Body: []byte(text), ReceivedAt: task.At(now)}
	for i := 0; i < len(header); i += 2 {
		w.Header.Add(header[i], header[i+1])
	}
	return w
}

func verifier(t testing.TB, s Scheme, secrets ...string) *Verifier {
	require.Nil(t, s.Check())
	v, err := New(s, secrets, upstream.Client{})
	require.NoError(t, err)
	return v
}

func signedByLibrary(t testing.TB, secret string, at time.Time) string {
	signer, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	signature, err := signer.Sign("msg_1", at, []byte(body))
	require.NoError(t, err)
	return signature
}

func TestStandardWebhooksAgreesWithTheLibrary(t *testing.T) {
	v := verifier(t, Scheme{Algorithm: StandardWebhooks}, "whsec_"+b64([]byte("retired")), secret)
	good, bad := signedByLibrary(t, secret, now), signedByLibrary(t, other, now)
	old, early := now.Add(-301*time.Second), now.Add(301*time.Second)
	for name, c := range map[string]struct {
		prefix, id, signature, body string
		at                          time.Time
		err                         string
	}{
		"second secret":    {"webhook-", "msg_1", good, body, now, ""},
		"second signature": {"webhook-", "msg_1", "v2,AAAA " + bad + " " + good, body, now, ""},
		"svix headers":     {"svix-", "msg_1", good, body, now, ""},
		"another secret":   {"webhook-", "msg_1", bad, body, now, "matches no key"},
		"another id":       {"webhook-", "msg_2", good, body, now, "matches no key"},
		"another time":     {"webhook-", "msg_1", good, body, now.Add(time.Second), "matches no key"},
		"another body":     {"webhook-", "msg_1", good, body + " ", now, "matches no key"},
		"too old":          {"webhook-", "msg_1", signedByLibrary(t, secret, old), body, old, "5m1s from this clock"},
		"too early":        {"webhook-", "msg_1", signedByLibrary(t, secret, early), body, early, "5m1s from this clock"},
		"no id":            {"webhook-", "", good, body, now, "no Webhook-Id header"},
		"empty signature":  {"webhook-", "msg_1", "v1,", body, now, "matches no key"},
		"unsigned":         {"webhook-", "msg_1", "", body, now, "no webhook-signature header"},
	} {
		t.Run(name, func(t *testing.T) {
			err := v.Verify(t.Context(), webhook(c.body,
				c.prefix+"id", c.id, c.prefix+"timestamp", strconv.FormatInt(c.at.Unix(), 10), c.prefix+"signature", c.signature))
			if c.err == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorIs(t, err, task.ErrUnauthenticated)
			assert.ErrorContains(t, err, c.err)
		})
	}
}

func TestDescribedSchemes(t *testing.T) {
	public, private := keyPair(1)
	for name, c := range map[string]struct {
		scheme Scheme
		secret string
		header []string
	}{
		"body only": {
			Scheme{Algorithm: HMACSHA1, Header: "Sig", Prefix: "sha1=", Encoding: Hex, Signed: "{body}"},
			"k", []string{"Sig", fmt.Sprintf("sha1=%X", mac(sha1.New, "k", body))},
		},
		"time beside the signatures": {
			Scheme{Algorithm: HMACSHA256, Header: "Sig", Prefix: "v1=", Encoding: Hex, Signed: "{timestamp}.{body}", TimestampPrefix: "t="},
			secret, []string{"Sig", fmt.Sprintf("t=1793606400,v1=00,v1=%x,v0=11", mac(sha256.New, secret, "1793606400."+body))},
		},
		"milliseconds, a hex key and base64url": {
			Scheme{Algorithm: HMACSHA512, Header: "Sig", Encoding: Base64, Signed: "v0:{timestamp}:{body}", TimestampHeader: "At", KeyEncoding: Hex},
			"6b6579", []string{"At", "1793606400000", "Sig", base64.RawURLEncoding.EncodeToString(mac(sha512.New, "key", "v0:1793606400000:"+body))},
		},
		"a fixed public key over the body's hash": {
			Scheme{Algorithm: Ed25519, Header: "Sig", Encoding: Hex, Signed: "{header:User}\n{body_sha256}", KeyEncoding: Hex, PublicKeys: []string{hex.EncodeToString(public)}},
			"", []string{"User", "u", "Sig", hex.EncodeToString(ed25519.Sign(private, fmt.Appendf(nil, "u\n%x", sha256.Sum256([]byte(body)))))},
		},
		"standard webhooks with a public key": {
			Scheme{Algorithm: StandardWebhooks},
			"whpk_" + b64(public), []string{
				"webhook-id", "m", "webhook-timestamp", "1793606400",
				"webhook-signature", "v1a," + b64(ed25519.Sign(private, []byte("m.1793606400."+body))),
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := verifier(t, c.scheme, c.secret)
			require.NoError(t, v.Verify(t.Context(), webhook(body, c.header...)))
			require.ErrorIs(t, v.Verify(t.Context(), webhook(body+" ", c.header...)), task.ErrUnauthenticated)
		})
	}
}

func TestPublicKeyIsNeverAnHMACKey(t *testing.T) {
	public, _ := keyPair(1)
	v := verifier(t, Scheme{Algorithm: StandardWebhooks}, "whpk_"+b64(public))
	forged := "v1," + b64(mac(sha256.New, string(public), "m.1793606400."+body))
	err := v.Verify(t.Context(), webhook(body, "webhook-id", "m", "webhook-timestamp", "1793606400", "webhook-signature", forged))
	require.ErrorIs(t, err, task.ErrUnauthenticated)
}

func TestEchoedHeader(t *testing.T) {
	v := verifier(t, Scheme{Algorithm: Echo, Header: "Authorization", Prefix: "Bearer "}, "new", "old, with a comma")
	for value, valid := range map[string]bool{"Bearer new": true, "Bearer old, with a comma": true, "new": false, "Bearer ne": false, "": false} {
		assert.Equal(t, valid, v.Verify(t.Context(), webhook(body, "Authorization", value)) == nil, value)
	}
}

func TestSignedBeforeOrAfterGzip(t *testing.T) {
	for _, before := range []bool{false, true} {
		v := verifier(t, Scheme{Algorithm: HMACSHA256, Header: "Sig", Encoding: Hex, Signed: "{body}", BeforeGzip: before}, "k")
		for _, signed := range []string{"plain", "zipped"} {
			w := webhook("plain", "Sig", hex.EncodeToString(mac(sha256.New, "k", signed)))
			w.Raw = []byte("zipped")
			assert.Equal(t, before == (signed == "plain"), v.Verify(t.Context(), w) == nil)
		}
	}
}

func TestBadSecretIsNotQuoted(t *testing.T) {
	_, err := New(Scheme{Algorithm: StandardWebhooks}, []string{secret, "whsec_not*base64"}, upstream.Client{})
	require.EqualError(t, err, "secret 2 is not base64; copy it whole from the vendor")
}

func FuzzHeaders(f *testing.F) {
	public, _ := keyPair(1)
	verifiers := []*Verifier{
		verifier(f, Scheme{Algorithm: StandardWebhooks}, secret, "whpk_"+b64(public)),
		verifier(f, Scheme{Algorithm: HMACSHA256, Header: "webhook-signature", Prefix: "v1=", Encoding: Hex, Signed: "{timestamp}.{body}", TimestampPrefix: "t="}, secret),
	}
	f.Add(signedByLibrary(f, other, now), "1793606400")
	f.Add("t=1793606400,v1=,v1a,AAAA v1,====", "-9223372036854775808")
	f.Fuzz(func(t *testing.T, signature, timestamp string) {
		for _, v := range verifiers {
			err := v.Verify(t.Context(), webhook(body, "webhook-id", "msg_1", "webhook-timestamp", timestamp, "webhook-signature", signature))
			require.ErrorIs(t, err, task.ErrUnauthenticated)
		}
	})
}
