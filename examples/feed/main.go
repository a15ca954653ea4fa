// Feed follows the gateway's events and counts them by type, each exactly once
// however often it is stopped.
//
//	go run ./examples/feed -gateway http://127.0.0.1:8081 -state counts.json
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"os"
	"time"
)

// state stands for your database, where one transaction would hold the cursor
// and the rows that the events change.
type state struct {
	Cursor string
	Counts map[string]int
}

type page struct {
	Events []struct {
		ID, Type string
		Data     struct{ Result json.RawMessage }
	}
	NextCursor string `json:"next_cursor"`
	// These are set if the reply is a problem.
	Detail       string
	ResumeCursor string `json:"resume_cursor"`
}

var client = &http.Client{Timeout: time.Minute}

func main() {
	gateway := flag.String("gateway", "http://127.0.0.1:8081", "the API's address; any token goes in GATEWAY_TOKEN")
	file := flag.String("state", "counts.json", "where the counts and the cursor are kept")
	flag.Parse()
	for {
		if err := advance(context.Background(), *gateway, *file); err != nil {
			log.Print(err)
			time.Sleep(5 * time.Second)
		}
	}
}

// advance takes in one page, or changes nothing.
func advance(ctx context.Context, gateway, file string) error {
	s := state{Counts: map[string]int{}}
	saved, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(saved, &s)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	p, err := fetch(ctx, gateway+"/v1/events?wait=30s&cursor="+s.Cursor)
	if err != nil {
		return err
	}
	for _, e := range p.Events {
		log.Printf("%s %.80q", e.ID, e.Data.Result)
		s.Counts[e.Type]++
	}
	s.Cursor = p.NextCursor

	if saved, err = json.Marshal(s); err != nil {
		return err
	}
	if err := os.WriteFile(file+".new", saved, 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

func fetch(ctx context.Context, url string) (p page, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return p, err
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv("GATEWAY_TOKEN"))
	resp, err := client.Do(req)
	if err != nil {
		return p, err
	}
	defer resp.Body.Close()
	switch err := json.NewDecoder(resp.Body).Decode(&p); {
	case err != nil:
		return p, fmt.Errorf("%s: %w", resp.Status, err)
	case resp.StatusCode == http.StatusGone:
		log.Print("events were missed: this consumer was away for longer than the gateway keeps them")
		p.NextCursor = p.ResumeCursor
	case resp.StatusCode != http.StatusOK:
		return p, fmt.Errorf("%s: %s", resp.Status, p.Detail)
	}
	return p, nil
}
