package sandbox

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// eventID is the same for every attempt at one webhook.
func eventID(j *job, p phase) string { return uuid(j.dice.For("event").Nth(int(p))) }

// signStandard adds the headers of Standard Webhooks. A secret that is not "whsec_" and base64
// is used as it is.
func signStandard(h http.Header, d delivery, secret string) {
	key := []byte(secret)
	if encoded, found := strings.CutPrefix(secret, "whsec_"); found {
		if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			key = decoded
		}
	}
	id, now := "msg_"+eventID(d.job, d.phase), strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write(fmt.Appendf(nil, "%s.%s.", id, now))
	mac.Write(d.body)
	h.Set("Webhook-Id", id)
	h.Set("Webhook-Timestamp", now)
	h.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
}
