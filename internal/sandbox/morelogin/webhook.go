package morelogin

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// configureWebhook also takes plain HTTP and private addresses, which the vendor refuses.
func (t *Team) configureWebhook(c *call) (any, error) {
	var in struct {
		CallbackURL string
		Enabled     bool
	}
	if err := c.decode(&in, "callbackUrl", "enabled"); err != nil {
		return nil, err
	}
	if u, err := url.Parse(in.CallbackURL); err != nil || u.Host == "" {
		return nil, errors.New("callbackUrl is not a URL")
	}
	t.hookURL = ""
	if in.Enabled {
		t.hookURL = in.CallbackURL
	}
	return members{"callbackUrl": in.CallbackURL, "enabled": in.Enabled}, nil
}

// notify reports the end of a boot, once. The vendor does not publish the body, so this one is invented.
func (t *Team) notify(p *phone) {
	if t.hookURL == "" || t.dice.For("webhook").Nth(t.serial).For(string(p.id)).Hits(t.chances().DropWebhooks) {
		return
	}
	body := fmt.Sprintf(`{"event":"cloud_phone.power_on","data":{"id":%q}}`, p.id)
	req, err := http.NewRequestWithContext(t.ctx, http.MethodPost, t.hookURL, strings.NewReader(body))
	if err != nil {
		return
	}
	req.Header.Set("Content-Type", "application/json")
	t.ledger.Webhooks++
	t.sending.Go(func() {
		if resp, err := t.opts.Client.Do(req); err == nil {
			_ = resp.Body.Close()
		}
	})
}
