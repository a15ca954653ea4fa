// Subscriber receives the gateway's deliveries, checks their signatures, and
// prints each event once.
//
//	APP_WHSEC=whsec_... go run ./examples/subscriber -listen 127.0.0.1:3000
package main

import (
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

type event struct {
	ID, Type string
	Data     struct{ Result json.RawMessage }
}

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "the address in the subscriber's url")
	flag.Parse()
	secret := os.Getenv("APP_WHSEC")
	verifier, err := standardwebhooks.NewWebhook(secret)
	if secret == "" || err != nil {
		log.Fatal("set APP_WHSEC to one of the subscriber's secrets")
	}
	server := http.Server{Addr: *listen, ReadTimeout: 10 * time.Second, Handler: receive(verifier, func(e event) {
		log.Printf("%s %.80q", e.ID, e.Data.Result)
	})}
	log.Fatal(server.ListenAndServe())
}

func receive(verifier *standardwebhooks.Webhook, handle func(event)) http.HandlerFunc {
	// An event can come twice. In your database, this is a unique column.
	var handled sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 2<<20))
		if err != nil || verifier.Verify(body, r.Header) != nil {
			http.Error(w, "not signed by the gateway", http.StatusUnauthorized)
			return
		}
		var e event
		if err := json.Unmarshal(body, &e); err != nil {
			http.Error(w, "not an event", http.StatusBadRequest)
			return
		}
		if _, repeat := handled.LoadOrStore(e.ID, true); !repeat {
			handle(e)
		}
		w.WriteHeader(http.StatusNoContent) // only now: a 2xx ends the retries
	}
}
