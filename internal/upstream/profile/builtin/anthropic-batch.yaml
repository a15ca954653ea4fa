description: Anthropic Message Batches
assumed:
  - A submit is not safe to repeat, since no idempotency key is documented.
  - A batch none of whose requests succeeded counts as failed, and so does one whose time ran out. Both keep their file.
  - A batch counts as cancelled only if the cancel stopped a request.
  - A custom_id may have 64 letters, digits, hyphens and underscores, as the API's refusals say.
  - A lack of credit is a 400 that says so, and a 529 means that no batch was made.

base_url: https://api.anthropic.com
auth: {header: X-Api-Key}
headers: {Anthropic-Version: "2023-06-01"}
probe: /v1/messages/batches?limit=1
window: 29d
window_from: creation
give_up_after: 72h
request_timeout: 5m # a submit may have 256 MB
example:
  input:
    requests:
      - custom_id: hello
        params: {model: claude-haiku-4-5, max_tokens: 16, messages: [{role: user, content: Hello}]}

fields:
  id: id
  status: processing_status
  error_code: error.type
  error_message: error.message
  request_id: header:Request-Id
rules:
  - {status: [in_progress, canceling], then: running}
  - {status: ended, has: archived_at, then: gone}
  - status: ended # Only the requests that succeed are billed.
    has: cancel_initiated_at
    matches: &stopped {request_counts.canceled: "^[1-9]"}
    equals: {request_counts.succeeded: 0}
    then: cancelled
    free: true
    fetch: true
  - {status: ended, has: cancel_initiated_at, matches: *stopped, then: cancelled, fetch: true}
  - status: ended
    equals: {request_counts.succeeded: 0}
    then: failed
    free: true
    fetch: true
    error: {code: all_requests_failed, message: no request of the batch succeeded}
  - status: ended
    matches: {request_counts.expired: "^[1-9]"}
    then: failed
    fetch: true
    error: {code: expired, message: the batch did not finish in 24 hours}
  - {status: ended, then: succeeded, fetch: true}
  - {http: 400, matches: {error.message: "(?i)credit balance|usage limits"}, then: no_credit}
  - {http: 403, equals: {error.type: permission_error}, then: bad_key}
  - {http: 529, then: unavailable}

upload: {into: requests, lines: true}

batch:
  id: custom_id
  model: result.message.model
  errors: [{equals: {result.type: [errored, canceled, expired]}}]
  requests: requests
  tag: {id: custom_id, max_length: 64}

references:
  parts: ["requests.*.params.container", "requests.*.params.container.id"]
  uploads: &files {members: file_id, matches: "^file_.+"}
  lines: {parts: [params.container, params.container.id], uploads: *files}

submit:
  path: /v1/messages/batches

poll:
  path: /v1/messages/batches/{id}

result:
  public: true # a download may redirect to storage
  content_type: application/jsonl
  files:
    - name: results.jsonl
      url: results_url
      path: /v1/messages/batches/{id}/results
      lines: [request_counts.succeeded, request_counts.errored, request_counts.canceled, request_counts.expired]

cancel:
  path: /v1/messages/batches/{id}/cancel

list:
  path: /v1/messages/batches?limit=100
  pages: {items: data, next: last_id, cursor: after_id, more: has_more}

job:
  created: created_at
  size: [request_counts.processing, request_counts.succeeded, request_counts.errored, request_counts.canceled, request_counts.expired]

proxy:
  pass_headers: Anthropic-Beta
  routes:
    - {call: POST /v1/messages/batches, does: submit, each: requests}
    - {call: GET /v1/messages/batches, does: list, shape: list, page: {limit: limit, default: 20, max: 1000, older: after_id, newer: before_id}}
    - {call: "GET /v1/messages/batches/{id}", does: poll}
    - {call: "GET /v1/messages/batches/{id}/results", does: file, file: results.jsonl, each: requests, shape: unanswered}
    - {call: "POST /v1/messages/batches/{id}/cancel", does: cancel}
    - {call: "DELETE /v1/messages/batches/{id}", does: delete, shape: deleted}
    - {call: POST /v1/messages/count_tokens, does: forward, if: {"header:Content-Type": application/json}} # only JSON is searched for others' ids
    - {call: POST /v1/messages, does: refuse, advice: "send it in a batch, or with a second client, which has Anthropic's own URL and key"}
    - {call: POST /v1/files, does: upload}
    - {call: GET /v1/files, does: list_files, shape: files, page: {limit: limit, default: 20, max: 1000, older: page, items: data, next: next_page}}
    - {call: "GET /v1/files/{id}", does: describe_file}
    - {call: "GET /v1/files/{id}/content", does: file}
    - {call: "DELETE /v1/files/{id}", does: delete_file, shape: deleted_file}
    - {call: GET /v1/models, does: forward}
    - {call: "GET /v1/models/{name}", does: forward}
  uploads: {id: id}
  statuses: {pending: in_progress, running: [in_progress, canceling], succeeded: ended, failed: ended, cancelled: ended}
  error_codes:
    "400": invalid_request_error
    "401": authentication_error
    "403": permission_error
    "404": not_found_error
    "413": request_too_large
  shapes:
    task:
      over_reply: true
      drop: results_url # the SDK would take the gateway's token there
      set: {id: "{id}", processing_status: "{status}"}
      when:
        succeeded: {results_url: &results "{base}/v1/messages/batches/{id}/results"}
        failed: {results_url: *results, request_counts: {processing: 0, succeeded: 0, errored: &all "{requests|input.requests.#}", canceled: 0, expired: 0}}
        cancelled: {results_url: *results, request_counts: {processing: 0, succeeded: 0, errored: 0, canceled: *all, expired: 0}}
      defaults:
        type: message_batch
        request_counts: {processing: *all, succeeded: 0, errored: 0, canceled: 0, expired: 0}
        created_at: "{created_at}"
        expires_at: "{next_day}"
        ended_at: "{settled_at}"
        cancel_initiated_at: null
        archived_at: null
        results_url: null
      headers: {Request-Id: "{id}"}
    error: {set: &error {type: error, error: {type: "{error_code}", message: "{error_message}"}}}
    unanswered:
      set: {custom_id: "{item.custom_id}"}
      when: {failed: {result: {type: errored, error: *error}}, cancelled: {result: {type: canceled}}}
    list: {set: {data: "{items}", first_id: "{page.first_id}", last_id: "{page.last_id}", has_more: "{page.has_more}"}}
    files: {set: {data: "{items}", next_page: "{page.older_id}"}}
    deleted: {set: {id: "{id}", type: message_batch_deleted}}
    deleted_file: {set: {id: "{item.id}", type: file_deleted}}
