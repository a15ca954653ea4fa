// Package config reads the gateway's settings from flags, the environment and
// a YAML file, in that order of precedence. docs/reference/configuration.md describes
// them. No error of this package holds a secret.
package config

import (
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Config is a complete and valid configuration.
type Config struct {
	// File is the path of the file that Load read, if there was one.
	File string

	// PublicURL may have a path, and has no trailing slash. Empty means poll only.
	PublicURL string
	// FilesURL has the same form. Empty means that only APIListen serves lasting links.
	FilesURL               string
	HooksListen, APIListen string
	// APITokens are the operators'.
	APITokens []string

	// Redis is empty for the embedded store, which lives in DataDir. If that is empty
	// too, package datadir finds the directory.
	Redis         string
	RedisReplicas int
	// AllowUnsafeRedis lets tasks be bought although Redis may evict or forget them.
	AllowUnsafeRedis bool
	DataDir          string
	// AbsoluteDataDir is set if data_dir was given as an absolute path, and so is the same from anywhere.
	AbsoluteDataDir bool
	Keep            time.Duration
	Archive         Archive

	LogLevel slog.Level
	// LogFormat is "text" or "json".
	LogFormat string
	JaegerURL string

	// Currency is shown with every amount. CostLabels are those of cost_labels: see LedgerLabels.
	Currency   string
	CostLabels []string

	Notify Notify
	Limits Limits
	// Upstreams, Subscribers and Apps are sorted by name.
	Upstreams   []Upstream
	Subscribers []Subscriber
	Apps        []App
}

// Limits bound what one request or reply may cost.
type Limits struct {
	WebhookSize, ReplySize, InputSize, RequestSize int64
	// FileSize bounds a linked file, and a reply that is larger than ReplySize.
	FileSize int64
	// BodyMemory is shared by all the requests' bodies that are being read at once.
	BodyMemory                 int64
	Nesting, Labels            int
	HeaderTimeout, BodyTimeout time.Duration
}

// ReplyMemory is shared by the upstreams' replies that are not stored yet.
func (l Limits) ReplyMemory() int64 { return l.BodyMemory / 2 }

// ResponseMemory is shared by the results and pages that are being written to clients.
func (l Limits) ResponseMemory() int64 { return l.BodyMemory / 2 }

// OutgoingMemory is shared by the inputs and results that are read from the blob store to be sent.
func (l Limits) OutgoingMemory() int64 { return l.BodyMemory / 2 }

// HookPath returns the path of a request to the webhook listener without that of
// PublicURL, which a proxy may or may not have removed.
func (c *Config) HookPath(path string) string {
	if strings.LastIndex(path, "/hooks/") <= 0 { // nothing can precede it, as for most webhooks
		return path
	}
	public, err := url.Parse(c.PublicURL)
	if err != nil {
		return path
	}
	// The name tells the two apart where the public path is itself /hooks.
	rest, ok := strings.CutPrefix(path, public.Path+"/hooks/")
	if name, _, _ := strings.Cut(rest, "/"); !ok || !slices.Contains(c.UpstreamNames(), name) {
		return path
	}
	return "/hooks/" + rest
}

// UpstreamNames returns the names of the upstreams, sorted.
func (c *Config) UpstreamNames() []string {
	names := make([]string, len(c.Upstreams))
	for i, u := range c.Upstreams {
		names[i] = u.Name
	}
	return names
}
