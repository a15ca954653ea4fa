package handlers

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/gateway/gateway/internal/api"
	"github.com/gateway/gateway/internal/config"
)

// guard admits holders of a token or, where none is configured, programs on this
// machine. It never admits a web page from elsewhere in the user's browser.
func (s *Server) guard(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r, header := c.Request(), c.Response().Header()
		header.Set(echo.HeaderXContentTypeOptions, "nosniff")
		header.Set(echo.HeaderCacheControl, "no-store")
		forAPI := strings.HasPrefix(c.Path(), "/v1/")
		open := len(s.config.APITokens) == 0
		switch {
		case open && !config.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			// A page whose name has been rebound to 127.0.0.1 is same-origin, but keeps its Host.
			return api.Forbidden.Errorf("without api_tokens, Host must be localhost or a loopback address")
		case isCrossOrigin(r) && (forAPI || !followsLink(r)):
			return api.Forbidden.Errorf("requests from other web origins are refused")
		case open || s.hasToken(r):
			return next(c)
		case forAPI:
			header.Set(echo.HeaderWWWAuthenticate, "Bearer")
		default:
			header.Set(echo.HeaderWWWAuthenticate, `Basic realm="gateway: any user name, and an API token as the password"`)
		}
		return api.Unauthenticated.Errorf("send one of api_tokens as Authorization: Bearer TOKEN. In a browser it is the password, with any user name")
	}
}

func (s *Server) hasToken(r *http.Request) bool {
	_, token, basic := r.BasicAuth()
	if scheme, rest, _ := strings.Cut(r.Header.Get(echo.HeaderAuthorization), " "); !basic && strings.EqualFold(scheme, "Bearer") {
		token = rest
	}
	// Digests, so that the time shows not even a token's length.
	got, match := sha256.Sum256([]byte(strings.TrimSpace(token))), 0
	for _, valid := range s.config.APITokens {
		want := sha256.Sum256([]byte(valid))
		match |= subtle.ConstantTimeCompare(got[:], want[:])
	}
	return match == 1
}

// isCrossOrigin goes by what browsers add to a request, and other clients do not.
func isCrossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin := r.Header.Get(echo.HeaderOrigin)
	u, err := url.Parse(origin)
	return origin != "" && (err != nil || u.Host != r.Host)
}

// followsLink is true of a click in an alert or a chat, which may open the console.
func followsLink(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
}
