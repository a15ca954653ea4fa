package reconcile

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/gateway/gateway/internal/task"
)

// A callback token holds a task's serial and a MAC of its id. It says whose a
// webhook is before the submit's reply has, and stands in for a signature.

// callbackURL returns the task's own webhook URL, or "" if it gets none.
func (a *account) callbackURL(id task.ID) string {
	if a.hookURL == "" || a.base.Callback != task.TaskCallback {
		return ""
	}
	return a.hookURL + "/" + a.callbackToken(id)
}

func (a *account) callbackToken(id task.ID) string {
	return task.CallbackPrefix + id.Serial() + a.mac(string(id))[:task.CallbackLength-ulid.EncodedSize]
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

// callbackTask returns the task whose token this is, if it is one.
func (a *account) callbackTask(token string) (task.ID, bool) {
	rest, ok := strings.CutPrefix(token, task.CallbackPrefix)
	if !ok || len(rest) != task.CallbackLength {
		return "", false
	}
	id := task.JoinID(a.name, rest[:ulid.EncodedSize])
	if !hmac.Equal([]byte(token), []byte(a.callbackToken(id))) {
		return "", false
	}
	return id, true
}

// isSharedToken compares digests, so that its time shows not even the length.
func (a *account) isSharedToken(token string) bool {
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(a.settings.WebhookToken))
	return a.settings.WebhookToken != "" && hmac.Equal(got[:], want[:])
}
