package profile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/gateway/gateway/internal/config"
	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
	"github.com/gateway/gateway/internal/upstream/auth"
	"github.com/gateway/gateway/internal/upstream/signature"
)

// binding is a profile bound to an account: the facts and tools that all parts of a vendor share.
type binding struct {
	*Profile
	account  upstream.Account
	auth     auth.Credentials
	scrub    upstream.Scrubber
	urls     *addresses
	client   client
	readers  map[string]*reader
	meter    *meter
	links    *linkFinder         // nil without a links section
	verifier *signature.Verifier // nil if no signature is required
	// scopeParams are the params that a task.ListScope may have.
	scopeParams []string
}

// vendor implements task.Upstream. It plans a task's next step, and hands the step to
// a submitter, an uploader, a poller or a collector. Its other methods are its parts'.
type vendor struct {
	*binding
	checker
	receiver
	downloader
	batcher
	lister
	inspector
	proxy
}

var _ interface {
	task.Lister
	task.BalanceReader
} = (*vendor)(nil)

// Open returns the upstream for an account at the vendor that a built-in
// profile, or a file, describes. An error about the account begins with the
// name of the setting.
func Open(nameOrPath string, account upstream.Account) (task.Upstream, error) {
	p, err := Load(nameOrPath)
	if err != nil {
		return nil, err
	}
	v := p.bind(account)
	v.auth, err = auth.Open(p.name, p.Auth, account, p.baseURL(account), v.scrub)
	v.scrub = v.auth.Scrubber()
	if err := errors.Join(v.urls.locate(p.name), err, v.checkParams(account.Params), p.checkPrices(account.Prices), v.checkEstimates(), v.expectSignatures(), v.openProxy()); err != nil {
		return nil, err
	}
	return v, nil
}

func (p *Profile) baseURL(account upstream.Account) string {
	return strings.TrimRight(cmp.Or(account.BaseURL, p.BaseURL), "/")
}

func (p *Profile) bind(account upstream.Account) *vendor {
	b := &binding{Profile: p, account: account, scrub: account.Scrubber(), readers: map[string]*reader{}}
	b.urls, b.client = &addresses{format: &p.format, account: account, steps: p.calls()}, client{b}
	b.meter = newMeter(&p.format, account.Prices)
	b.scopeParams = p.paramsOfScope()
	if p.Links != nil {
		b.links = &linkFinder{p.Links, p.baseURL(account), func(u *url.URL) bool {
			_, err := b.urls.resolve(pollStep, b.urls.base, u.String())
			return err == nil || p.Links.Hosts.Allow(u) || account.FileHosts.Allow(u)
		}}
	}
	for _, kind := range []string{uploadStep, submitStep, pollStep, resultStep, cancelStep, webhookKind} {
		b.readers[kind] = p.reader(kind, b.links, b.meter)
	}
	if p.Webhook != nil && p.Webhook.Callback.Base64 {
		b.scrub = b.scrub.WithBase64Callbacks()
	}
	return &vendor{b, checker{b}, receiver{b}, downloader{b}, batcher{b}, lister{b}, inspector{b}, proxy{binding: b}}
}

// Traits implements task.Upstream.
func (v *vendor) Traits() task.Traits {
	traits := task.Traits{
		Window:             time.Duration(v.Window),
		WindowFromCreation: v.WindowFrom == "creation",
		GiveUpAfter:        time.Duration(v.GiveUpAfter),
		RequestTimeout:     time.Duration(v.RequestTimeout),
		Rate:               task.Rate(v.Rate),
		PollFirst:          time.Duration(v.Poll.First),
		PollMax:            time.Duration(v.Poll.Max),
		SignsWebhooks:      v.signsForAccount(),
		BaseURL:            v.urls.base.String(),
		Records:            v.records(),
		Batches:            v.Batch != nil,
		Quotes:             v.readers[submitStep].quotes,
	}
	if every := v.scanInterval(); every > 0 {
		traits.PollMax = min(cmp.Or(traits.PollMax, every), every)
	}
	if traits.ResultsInParts = v.Result.inParts(); traits.ResultsInParts {
		for _, spec := range v.Result.Files {
			if spec.Name != "" {
				traits.FileNames = append(traits.FileNames, spec.Name)
			}
		}
	}
	if v.Links != nil {
		traits.LinksFiles, traits.LinkHosts = true, fmt.Sprint(v.Links.Hosts, v.Links.Public)
	}
	if key := v.Submit.Idempotency; key != nil {
		traits.IdempotencyKeys, traits.KeyLifetime = true, time.Duration(key.Lifetime)
	}
	for name, declared := range v.Params {
		if value := cmp.Or(v.account.Params[name], declared.Default); value != "" {
			if traits.Params == nil {
				traits.Params = map[string]string{}
			}
			traits.Params[name] = value
		}
	}
	if v.Example != nil {
		example, _ := json.Marshal(v.Example) // validate has tried it
		traits.Example = string(example)
	}
	if v.Webhook != nil {
		traits.Callback, traits.WebhookMethod, traits.NoPoll = task.TaskCallback, v.Webhook.Method, !v.polls()
		traits.CallbackNeedsHTTPS = v.Webhook.Callback.HTTPS && !config.IsLoopback(v.urls.base.Hostname())
		if v.Webhook.Callback.Account {
			traits.Callback = task.AccountCallback
		}
	}
	return traits
}

func (b *binding) signsForAccount() bool {
	return b.verifier != nil && !b.Webhook.Signature.VendorWide()
}
