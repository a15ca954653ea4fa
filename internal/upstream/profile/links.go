package profile

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/gateway/gateway/internal/task"
	"github.com/gateway/gateway/internal/upstream"
	"github.com/gateway/gateway/internal/upstream/download"
	"github.com/gateway/gateway/internal/yamlfile"
)

// linksSpec says where a result links to files, and what a link may be.
type linksSpec struct {
	// At are places in the result. Each text in one that is a URL, whole, is a link.
	At sources `yaml:"at"`
	// Under, if set, leaves out the URLs that are not under this path of base_url.
	Under route `yaml:"under"`
	// Size and Type are the members beside a link that have the size and content type of its file.
	Size member     `yaml:"size"`
	Type member     `yaml:"type"`
	ByID *linksByID `yaml:"by_id"`
	// Life is how long the shortest-lived link lasts, if that counts from when a running job adds its item.
	Life yamlfile.Duration `yaml:"life"`
	// Path is that of one more file, which no page links to.
	Path  route          `yaml:"path"`
	Hosts upstream.Hosts `yaml:"hosts"`
	// Auth sends the key to Hosts, to the profile's own and to base_url.
	Auth bool `yaml:"auth"`
	// Public is set if the vendor itself writes the links, so any public HTTPS host may serve them.
	Public bool `yaml:"public"`
	// HTML is set if a file may be a web page, and StoredHTML if only a stored object may be one.
	HTML       bool `yaml:"html"`
	StoredHTML bool `yaml:"stored_html"`
}

// unreadLinks stands in for the links of a large result that did not fit its outline.
// It is listed as a file, so that the loss shows.
const unreadLinks = "about:unread-links"

// downloader fetches the files that results link to.
type downloader struct{ *binding }

// Download begins to read a link that a result names.
func (d downloader) Download(ctx context.Context, link task.Link, b task.Bounds) (task.Stream, error) {
	if link.URL == unreadLinks {
		return task.Stream{}, &task.LinkError{Reason: "the result has too many URLs to search them all for files; raise limits.reply_size", Final: true}
	}
	if d.links.isIndirect(link.URL) {
		var err error
		if link.URL, err = d.askForLink(ctx, link.URL, b); err != nil {
			return task.Stream{}, err
		}
	}
	u, err := url.Parse(link.URL)
	if err != nil {
		return task.Stream{}, &task.LinkError{Reason: "not a usable URL", Final: true}
	}
	spec := cmp.Or(d.Links, &linksSpec{})
	// One of the files that are the result comes here if it was lost, and is tried again.
	hasFiles := d.Result != nil && d.Result.Files != nil
	servesLinks := func(u *url.URL) bool { return d.urls.trusts(u) || spec.Hosts.Allow(u) }
	source := download.Source{
		Link:       link,
		Allow:      func(u *url.URL) bool { return servesLinks(u) || hasFiles && d.urls.servesResults(u) },
		Public:     spec.Public || hasFiles && d.Result.Public,
		HTML:       spec.HTML || hasFiles && d.Result.HTML,
		StoredHTML: spec.StoredHTML,
	}
	if resolved, err := d.urls.resolve(pollStep, d.urls.base, link.URL); err == nil && !d.urls.trusts(u) {
		source.URL, u = resolved, d.urls.base // it names an alias of base_url
	}
	if spec.Auth && servesLinks(u) || hasFiles && d.urls.trusts(u) {
		if source.Credentials, err = d.client.trustedHeaders(ctx); err != nil {
			return task.Stream{}, &task.LinkError{Reason: d.scrub.String(err.Error())}
		}
	}
	stream, err := source.Open(ctx, d.account, b)
	switch {
	case err != nil:
	case stream.Doubt != nil: // An error page may quote the request, and so the key.
		stream.ReadCloser = upstream.ReadCloser{Reader: d.client.auth.Scrubber().Reader(stream), Closer: stream.ReadCloser}
	case d.Batch != nil:
		stream.ReadCloser = upstream.ReadCloser{Reader: withoutIDTags(stream), Closer: stream.ReadCloser}
	}
	return stream, err
}

// askForLink reads the URL of a file from the vendor's API. Each try asks again, since
// the file may not be ready yet, and the URL that an earlier try got may have expired.
func (d downloader) askForLink(ctx context.Context, address string, b task.Bounds) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, b.Stall)
	defer cancel()
	msg, err := d.client.send(ctx, &request{step: pollStep, method: http.MethodGet, url: address})
	if err != nil {
		return "", &task.LinkError{Reason: d.client.observe(err).Detail}
	}
	if link := msg.text(d.Links.ByID.URL...); link != "" && msg.ok() {
		return link, nil
	}
	return "", &task.LinkError{Reason: "the upstream has yet to give the file's URL: " + d.readers[pollStep].describe(msg)}
}
