package download

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"html"
	"mime"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gateway/gateway/internal/task"
)

// A server may answer 200 with an error page, and some jobs do make web pages. What tells them apart is the
// reply, beside what the result says of the file. The link's name says nothing, since both have the same link.

func isPage(text []byte, contentType string) bool {
	lower := bytes.ToLower(text)
	return bytes.HasPrefix(lower, []byte("<!doctype html")) || bytes.HasPrefix(lower, []byte("<html")) ||
		isHTML(contentType) && (bytes.Contains(lower, []byte("<html")) || isHTML(http.DetectContentType(text)) || errorHeadline(text) != "")
}

// checkPage returns nil if the web page that a link gave is its file. The strongest evidence comes first.
func (s Source) checkPage(ctx context.Context, f *File) error {
	sizeDiffers := s.Size > 0 && f.size >= 0 && f.size != s.Size
	headline := errorHeadline(f.head)
	switch mark := errorMark(f.Header); {
	case mark != "":
		return fmt.Errorf("%w: its header %s marks it as an error", ErrPage, mark)
	case s.Size > 0 && f.size == s.Size:
		return nil
	case rulesOutPage(s.ContentType):
		return fmt.Errorf("%w, which the result says is %.100s", ErrPage, s.ContentType)
	case sizeDiffers && (headline != "" || !isHTML(s.ContentType)): // a CDN may add a script to a real page
		return fmt.Errorf("%w: it has %d bytes, and the result states %d", ErrPage, f.size, s.Size)
	case s.HTML || isHTML(s.ContentType):
		return nil
	case rulesOutPage(f.ContentType):
		return fmt.Errorf("%w, under the type %.100s", ErrPage, f.ContentType)
	case headline != "":
		return fmt.Errorf("%w: it says %.100q", ErrPage, headline)
	case s.StoredHTML && f.Header.Get("ETag")+f.Header.Get("Last-Modified") != "":
		return checkOwnPage(ctx, f)
	default:
		return fmt.Errorf("%w; if the upstream's files can be pages, set links.html in the profile", ErrPage)
	}
}

// checkOwnPage tells a stored page from a server's stored error page, whatever its words. The server sends the
// second for any file that it lacks, so it is asked for one that cannot exist. Only the name is changed, since the
// error may be for this job alone. A server that ignores names therefore has its real page doubted too.
func checkOwnPage(ctx context.Context, f *File) error {
	r := f.transfer.Request
	u, err := url.Parse(r.URL)
	if err != nil {
		return err
	}
	r.URL = u.ResolveReference(&url.URL{Path: rand.Text() + path.Ext(u.Path), RawQuery: u.RawQuery}).String()
	absent, err := Open(ctx, r)
	if err == nil {
		defer absent.Close()
		// Only the headlines are compared, since the rest may name the file or the request.
		if errors.Is(absent.CheckContent(), ErrPage) && bytes.Equal(headlines.Find(absent.head), headlines.Find(f.head)) {
			return fmt.Errorf("%w: the server sends the same page for a file that does not exist; if it is the file, set links.html in the profile", ErrPage)
		}
		err = absent.transfer.failed
	}
	if err != nil && !isRefusal(err) {
		return fmt.Errorf("%w, and the server is failing: %w", ErrPage, err)
	}
	return nil
}

// isRefusal reports whether an error shows a working server that declines a link, or has something else for it.
func isRefusal(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Status < 500 && status.Status != http.StatusTooManyRequests
	}
	return isUnlisted(err) || errors.Is(err, errRedirects) || errors.Is(err, task.ErrTooLarge)
}

func isHTML(contentType string) bool {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return strings.Contains(mediaType, "html")
}

// rulesOutPage is false for the types that a store gives to any file whose type it does not know.
func rulesOutPage(contentType string) bool {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return !isHTML(contentType) && !slices.Contains([]string{"", "application/octet-stream", "binary/octet-stream", "text/plain"}, mediaType)
}

// errorMark returns the name of a header by which a CDN or a store says that it sends no file. CloudFront can
// be set to answer errors with 200 and a stored page, which then has that page's ETag.
func errorMark(header http.Header) string {
	if strings.HasPrefix(header.Get("X-Cache"), "Error") {
		return "X-Cache"
	}
	for _, name := range []string{"X-Amz-Error-Code", "X-Ms-Error-Code", "Cf-Mitigated", "X-Amzn-Waf-Action", "Retry-After"} {
		if header.Get(name) != "" {
			return name
		}
	}
	return ""
}

const errorPhrase = `(an? )?((internal )?server |unexpected |application )?error( (has )?occurred)?|something went wrong|oops|` +
	`((the |this )?(page|file|object|resource|link|url) )?((is |was )?not found|(is )?no longer available|(has )?expired|does not exist)|gone|` +
	`access denied|forbidden|unauthorized|bad (request|gateway)|gateway time-?out|too many requests|` +
	`(service )?(temporarily )?unavailable|(down for |under )maintenance|just a moment|attention required`

var (
	headlines = regexp.MustCompile(`(?is)<(?:title|h1)\b[^>]*>([^<]*)`)
	tags      = regexp.MustCompile(`(?s)<[^>]*>`)
	// errorText is a status, a phrase or both, and then at most a separator and the rest, such as a site's name.
	// A title that only has such words within it, as a report about errors would, does not match.
	errorText = regexp.MustCompile(`(?i)^((http |error:? )?[45]\d\d\b\W*(` + errorPhrase + `)?|` + errorPhrase + `)(\W*$|[.!:,] | [-|–—(])`)
)

// errorHeadline returns the page's title, main heading or whole text, if that is a usual wording of an error.
func errorHeadline(page []byte) string {
	var texts []string
	for _, match := range headlines.FindAllSubmatch(page, -1) {
		texts = append(texts, string(match[1]))
	}
	for _, text := range append(texts, tags.ReplaceAllString(string(page), " ")) {
		if text = strings.Join(strings.Fields(html.UnescapeString(text)), " "); errorText.MatchString(text) {
			return text
		}
	}
	return ""
}
