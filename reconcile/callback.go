package reconcile

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/gateway/gateway/internal/task"
)

// A callback token holds a task's serial, its count of resubmits, and a MAC of
// both. It says whose a webhook is before the submit's reply has, and stands in
// for a signature.

// callbackURL returns the task's own webhook URL, or "" if it gets none.
func (a *account) callbackURL(t *task.Task) string {
	if a.hookURL == "" || a.base.Callback != task.TaskCallback {
		return ""
	}
	return a.hookURL + "/" + a.callbackToken(task.Addressee{ID: t.ID, Resubmits: uint8(t.Resubmits)})
}

func (a *account) callbackToken(c task.Addressee) string {
	resubmits := hex.EncodeToString([]byte{c.Resubmits})
	return task.CallbackPrefix + (c.ID.Serial() + resubmits + a.mac(string(c.ID)+resubmits))[:task.CallbackLength]
}

// gatewayID can be shown: no task has the id that it is the MAC of.
func (a *account) gatewayID() string { return a.mac("gateway")[:16] }

// GatewayID returns a public name for the store behind the upstream's webhook URL.
func (e *Engine) GatewayID(upstream string) (string, bool) {
	if a, ok := e.accounts[upstream]; ok {
		return a.gatewayID(), true
	}
	return "", false
}

func (a *account) mac(text string) string {
	mac := hmac.New(sha256.New, a.view.Load().CallbackKey)
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// addresseeOf returns the attempt whose token this is, if it is one.
func (a *account) addresseeOf(token string) (task.Addressee, bool) {
	rest, ok := strings.CutPrefix(token, task.CallbackPrefix)
	if !ok || len(rest) != task.CallbackLength {
		return task.Addressee{}, false
	}
	resubmits, _ := strconv.ParseUint(rest[ulid.EncodedSize:][:2], 16, 8) // if it is no number, the MAC differs
	c := task.Addressee{ID: task.JoinID(a.name, rest[:ulid.EncodedSize]), Resubmits: uint8(resubmits)}
	if !hmac.Equal([]byte(token), []byte(a.callbackToken(c))) {
		return task.Addressee{}, false
	}
	return c, true
}

// isSharedToken compares digests, so that its time shows not even the length.
func (a *account) isSharedToken(token string) bool {
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(a.settings.WebhookToken))
	return a.settings.WebhookToken != "" && hmac.Equal(got[:], want[:])
}
