openapi: 3.0.3
info:
  title: Gateway
  version: '1'
  description: >-
    One answer for each task of an API that accepts work now and finishes it later.
    Request bodies are JSON whatever their Content-Type says, and unknown members and
    parameters are refused by name. Replies may gain members, so ignore those you do not know.
servers:
  - {url: 'http://127.0.0.1:8081', description: api_listen}
security:
  - token: []
  - {} # where neither api_tokens nor apps is set
tags:
  - {name: tasks}
  - {name: groups}
  - {name: events, description: The feed and deliveries to subscribers.}
  - {name: upstreams}
  - {name: operations}
  - {name: webhooks, description: 'For upstreams, on a listener of their own.'}

paths:
  /v1/tasks:
    post:
      operationId: createTask
      tags: [tasks]
      summary: Submit or track a task
      parameters:
        - $ref: '#/components/parameters/wait'
        - $ref: '#/components/parameters/Idempotency-Key'
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: '#/components/schemas/TaskRequest'}}
          multipart/form-data:
            schema:
              type: object
              description: A task and then its file, such as a batch of requests. `input` may be left out.
              required: [task, file]
              properties:
                task: {$ref: '#/components/schemas/TaskRequest'}
                file: {type: string, format: binary}
      responses:
        '200':
          description: The key or the upstream id is known, and this is its task.
          content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}
        '202':
          description: The task is new, and stored.
          content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}
        default: {$ref: '#/components/responses/Problem'}
    get:
      operationId: listTasks
      tags: [tasks]
      summary: List tasks, newest first, without inputs and results
      parameters:
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/state'
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/upstream_id'
        - $ref: '#/components/parameters/label'
        - $ref: '#/components/parameters/settled_by'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/group'
        - $ref: '#/components/parameters/app'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: A page.
          content: {application/json: {schema: {$ref: '#/components/schemas/TaskList'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/batch:
    post:
      operationId: createTasks
      tags: [tasks]
      summary: Submit or track up to 1,000 tasks
      parameters:
        - $ref: '#/components/parameters/dry_run'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Batch'}}}
      responses:
        '200':
          description: A task or an error for each request, in order.
          content: {application/json: {schema: {$ref: '#/components/schemas/BatchReply'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/counts:
    get:
      operationId: countTasks
      tags: [tasks]
      summary: Count tasks by state
      parameters:
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/state'
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/upstream_id'
        - $ref: '#/components/parameters/label'
        - $ref: '#/components/parameters/settled_by'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/group'
        - $ref: '#/components/parameters/app'
        - name: by
          in: query
          description: Adds a breakdown with costs, by `label:NAME`, `group`, `app`, `upstream` or `day` of creation in UTC.
          schema: {type: string}
      responses:
        '200':
          description: A number for every state.
          content: {application/json: {schema: {$ref: '#/components/schemas/Counts'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/poll:
    post:
      operationId: pollTasks
      tags: [tasks]
      summary: Poll all tasks that match at least one filter
      parameters:
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/state'
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/upstream_id'
        - $ref: '#/components/parameters/label'
        - $ref: '#/components/parameters/settled_by'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/group'
        - $ref: '#/components/parameters/app'
      responses:
        '200': {$ref: '#/components/responses/Bulk'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/cancel:
    post:
      operationId: cancelTasks
      tags: [tasks]
      summary: Cancel all tasks that match at least one filter
      description: >-
        Their retries are cancelled too. A filter that selects a whole group takes effect in one write,
        after which nothing that was ordered for the group until then is sent.
      parameters:
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/state'
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/upstream_id'
        - $ref: '#/components/parameters/label'
        - $ref: '#/components/parameters/settled_by'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/group'
        - $ref: '#/components/parameters/app'
      responses:
        '200': {$ref: '#/components/responses/Bulk'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/retry:
    post:
      operationId: retryTasks
      tags: [tasks]
      summary: Retry all failed tasks that match at least one filter
      parameters:
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/state'
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/upstream_id'
        - $ref: '#/components/parameters/label'
        - $ref: '#/components/parameters/settled_by'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/group'
        - $ref: '#/components/parameters/app'
      responses:
        '200': {$ref: '#/components/responses/Bulk'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/erase:
    post:
      operationId: eraseTasks
      tags: [tasks]
      summary: Erase all ended tasks that match at least one filter
      description: >-
        Open tasks count as matched, and are left. The erasure goes on if the client or the gateway goes away.
      parameters:
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/state'
        - $ref: '#/components/parameters/key'
        - $ref: '#/components/parameters/upstream_id'
        - $ref: '#/components/parameters/label'
        - $ref: '#/components/parameters/settled_by'
        - $ref: '#/components/parameters/since'
        - $ref: '#/components/parameters/until'
        - $ref: '#/components/parameters/group'
        - $ref: '#/components/parameters/app'
      responses:
        '200': {$ref: '#/components/responses/Bulk'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}:
    delete:
      operationId: eraseTask
      tags: [tasks]
      summary: Erase a task's content, and that of its other attempts
      description: >-
        The answer is what remains of the task. Its key buys nothing again, and its result, reply and files
        answer 410 `erased`. If the task or a retry of it is open, the answer is 409.
      parameters:
        - $ref: '#/components/parameters/id'
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Problem'}
    get:
      operationId: getTask
      tags: [tasks]
      summary: Get a task with its input and result
      parameters:
        - $ref: '#/components/parameters/id'
        - $ref: '#/components/parameters/wait'
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/result:
    get:
      operationId: getResult
      tags: [tasks]
      summary: Get the result's own bytes
      parameters:
        - $ref: '#/components/parameters/id'
        - $ref: '#/components/parameters/wait'
      responses:
        '200': {$ref: '#/components/responses/Bytes'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/reply:
    get:
      operationId: getReply
      tags: [tasks]
      summary: Get the upstream's whole final message
      parameters:
        - $ref: '#/components/parameters/id'
        - $ref: '#/components/parameters/wait'
      responses:
        '200': {$ref: '#/components/responses/Bytes'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/files/{n}:
    get:
      operationId: getFile
      tags: [tasks]
      summary: Get a kept file. It takes Range, and wait waits while the file is pending
      parameters:
        - $ref: '#/components/parameters/id'
        - {name: n, in: path, required: true, description: "Its place in the task's files, from 0.", schema: {type: integer}}
        - $ref: '#/components/parameters/wait'
      responses:
        '200': {$ref: '#/components/responses/Bytes'}
        '206': {$ref: '#/components/responses/Bytes'}
        '304': {description: 'If-None-Match has the ETag, which is the sha256.'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/files/{n}/reply:
    get:
      operationId: getFileReply
      tags: [tasks]
      summary: Get the web page that a link gave in place of a file which is not kept
      parameters:
        - $ref: '#/components/parameters/id'
        - {name: n, in: path, required: true, description: "Its place in the task's files, from 0.", schema: {type: integer}}
      responses:
        '200': {$ref: '#/components/responses/Bytes'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/history:
    get:
      operationId: getHistory
      tags: [tasks]
      summary: Get what was seen and decided, oldest first
      parameters:
        - $ref: '#/components/parameters/id'
      responses:
        '200':
          description: The history.
          content: {application/json: {schema: {$ref: '#/components/schemas/History'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/poll:
    post:
      operationId: pollTask
      tags: [tasks]
      summary: Poll a task now, an expired one too
      parameters:
        - $ref: '#/components/parameters/id'
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/cancel:
    post:
      operationId: cancelTask
      tags: [tasks]
      summary: Cancel a task, or ask its upstream to
      description: >-
        The cancel covers the task's retries, present and future. If the task was retried, the answer is
        its last retry. A job that the upstream cannot stop runs on, and the answer is then 409 unless
        the cancel turned off a retry rule.
      parameters:
        - $ref: '#/components/parameters/id'
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/retry:
    post:
      operationId: retryTask
      tags: [tasks]
      summary: Repeat a failed task as a new one
      description: >-
        The answer is the new task, which is the same however often it is asked for. The retry of a batch
        sends only the requests that have no answer, so a batch that succeeded with errors can be retried too.
      parameters:
        - $ref: '#/components/parameters/id'
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/candidates:
    get:
      operationId: listCandidates
      tags: [tasks]
      summary: List the vendor's jobs that could be a task's
      description: >-
        For an unknown, expired or restored task without an `upstream_id`, and for operators only. Reads the
        vendor's list, for 20 seconds at most.
      parameters:
        - $ref: '#/components/parameters/id'
      responses:
        '200':
          description: Up to 100 jobs that no task has, likeliest first.
          content: {application/json: {schema: {$ref: '#/components/schemas/Candidates'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/resolve:
    post:
      operationId: resolveTask
      tags: [tasks]
      summary: Resolve an unknown, expired or restored task
      description: >-
        The upstream is read first where it can be, and what it knows goes before the operator's word. A job
        whose tag, input or time is another's gets 409 `mismatch`. A restored task takes only `upstream_id`.
      parameters:
        - $ref: '#/components/parameters/id'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Resolution'}}}
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/tasks/{id}/file:
    put:
      operationId: putFile
      tags: [tasks]
      summary: Stream the file that a task waits for
      description: >-
        Needs `Content-Length`. While the task waits for another the answer is 409, unless `wait` holds it.
      parameters:
        - $ref: '#/components/parameters/id'
        - $ref: '#/components/parameters/wait'
      requestBody:
        content: {'*/*': {}}
      responses:
        '200': {$ref: '#/components/responses/Task'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/groups:
    get:
      operationId: listGroups
      tags: [groups]
      summary: List groups, newest first
      parameters:
        - $ref: '#/components/parameters/app'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: A page.
          content: {application/json: {schema: {$ref: '#/components/schemas/GroupList'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/groups/{name}:
    get:
      operationId: getGroup
      tags: [groups]
      summary: Get a group, or wait until it is completed
      parameters:
        - $ref: '#/components/parameters/group_name'
        - $ref: '#/components/parameters/app'
        - $ref: '#/components/parameters/wait'
      responses:
        '200': {$ref: '#/components/responses/Group'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/groups/{name}/close:
    post:
      operationId: closeGroup
      tags: [groups]
      summary: Say that a group gets no more tasks
      parameters:
        - $ref: '#/components/parameters/group_name'
        - $ref: '#/components/parameters/app'
      responses:
        '200': {$ref: '#/components/responses/Group'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/groups/{name}/open:
    post:
      operationId: openGroup
      tags: [groups]
      summary: Let a closed or completed group take tasks again
      parameters:
        - $ref: '#/components/parameters/group_name'
        - $ref: '#/components/parameters/app'
      responses:
        '200': {$ref: '#/components/responses/Group'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/costs:
    get:
      operationId: getCosts
      tags: [upstreams]
      summary: Sum up the ledger of what was spent
      description: >-
        A task counts on the UTC day on which it was sent, at its estimate until it ends. The ledger outlives the tasks.
        An application gets only its own costs. An answer of over 100,000 rows is refused with 400.
      parameters:
        - name: by
          in: query
          description: >-
            Up to three of day, month, upstream, app, group, model and label:NAME, repeated or separated by commas.
            A label that the ledger does not keep gets `label_not_kept`.
          schema: {type: array, items: {type: string}}
        - name: since
          in: query
          description: Sent on the UTC day of this time, or later. RFC 3339, a date, Unix seconds or milliseconds, or a duration before now.
          schema: {type: string}
        - name: until
          in: query
          description: Sent before this time, which is rounded up to a UTC midnight.
          schema: {type: string}
        - name: model
          in: query
          description: Of this model.
          schema: {type: string}
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/app'
        - $ref: '#/components/parameters/group'
        - $ref: '#/components/parameters/label'
      responses:
        '200':
          description: The rows, in the order of their values.
          content: {application/json: {schema: {$ref: '#/components/schemas/Costs'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/budgets:
    get:
      operationId: listBudgets
      tags: [upstreams]
      summary: Show what each budget has spent in its present period
      description: An application gets only the budgets that name it.
      responses:
        '200':
          description: A budget on a label has an entry for each value that has spent something, or whose tasks wait.
          content: {application/json: {schema: {$ref: '#/components/schemas/BudgetList'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/events:
    get:
      operationId: listEvents
      tags: [events]
      summary: Read the feed, oldest first
      description: >-
        410 means that events after the cursor are no longer kept, and has `resume_cursor`.
      parameters:
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/type'
        - $ref: '#/components/parameters/label'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
        - $ref: '#/components/parameters/wait'
      responses:
        '200':
          description: A page, which may be empty.
          content: {application/json: {schema: {$ref: '#/components/schemas/EventList'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/deliveries:
    get:
      operationId: listDeadDeliveries
      tags: [events]
      summary: List deliveries that have used up their retries
      parameters:
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/subscriber'
        - $ref: '#/components/parameters/label'
        - $ref: '#/components/parameters/limit'
        - $ref: '#/components/parameters/cursor'
      responses:
        '200':
          description: A page. `limit` counts tasks, of which each may have several.
          content: {application/json: {schema: {$ref: '#/components/schemas/DeliveryList'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/deliveries/replay:
    post:
      operationId: replayDeliveries
      tags: [events]
      summary: Give dead deliveries all their retries again
      parameters:
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/subscriber'
        - $ref: '#/components/parameters/label'
      responses:
        '200': {$ref: '#/components/responses/Bulk'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/deliveries/discard:
    post:
      operationId: discardDeliveries
      tags: [events]
      summary: Give up dead deliveries
      description: >-
        At least one filter is required. Naming a subscriber that is no longer configured gives up
        its pending deliveries too.
      parameters:
        - $ref: '#/components/parameters/upstream'
        - $ref: '#/components/parameters/subscriber'
        - $ref: '#/components/parameters/label'
      responses:
        '200': {$ref: '#/components/responses/Bulk'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/deliveries/{event_id}/replay:
    post:
      operationId: replayDelivery
      tags: [events]
      summary: Replay one event's dead deliveries
      parameters:
        - $ref: '#/components/parameters/to'
        - $ref: '#/components/parameters/event_id'
        - $ref: '#/components/parameters/subscriber'
      responses:
        '200': {$ref: '#/components/responses/Bulk'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/deliveries/{event_id}/discard:
    post:
      operationId: discardDelivery
      tags: [events]
      summary: Give up one event's dead deliveries
      parameters:
        - $ref: '#/components/parameters/event_id'
        - $ref: '#/components/parameters/subscriber'
      responses:
        '200': {$ref: '#/components/responses/Bulk'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/findings:
    get:
      operationId: listFindings
      tags: [operations]
      summary: List what is wrong, gravest first
      responses:
        '200':
          description: The findings. Each is gone once its cause is.
          content: {application/json: {schema: {$ref: '#/components/schemas/FindingList'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/upstreams:
    get:
      operationId: listUpstreams
      tags: [upstreams]
      summary: Get how each upstream stands
      responses:
        '200':
          description: Every configured upstream.
          content: {application/json: {schema: {$ref: '#/components/schemas/UpstreamList'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/upstreams/{name}:
    get:
      operationId: getUpstream
      tags: [upstreams]
      summary: Get how one upstream stands
      parameters:
        - $ref: '#/components/parameters/name'
      responses:
        '200': {$ref: '#/components/responses/Upstream'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/upstreams/{name}/audit:
    post:
      operationId: auditUpstream
      tags: [upstreams]
      summary: Compare the tasks with the vendor's own records now
      description: For operators. It waits for an audit that is under way, and takes as long as the vendor's list needs.
      parameters:
        - $ref: '#/components/parameters/name'
        - {name: since, in: query, schema: {type: string, default: 24h}, description: 'A time, or a duration before now.'}
        - {name: adopt, in: query, schema: {type: boolean, default: false}, description: 'Track the jobs that only the vendor has, so that their results are kept.'}
      responses:
        '200':
          description: The report.
          content: {application/json: {schema: {$ref: '#/components/schemas/Audit'}}}
        default: {$ref: '#/components/responses/Problem'}
    get:
      operationId: getAudit
      tags: [upstreams]
      summary: Show the latest audit's report
      description: For operators. Before the first audit the answer is 404.
      parameters:
        - $ref: '#/components/parameters/name'
      responses:
        '200':
          description: The report.
          content: {application/json: {schema: {$ref: '#/components/schemas/Audit'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/upstreams/{name}/audit/acknowledge:
    post:
      operationId: acknowledgeDifferences
      tags: [upstreams]
      summary: Mark differences of the latest report as seen to
      parameters:
        - $ref: '#/components/parameters/name'
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Acknowledgement'}}}
      responses:
        '200':
          description: The report.
          content: {application/json: {schema: {$ref: '#/components/schemas/Audit'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/upstreams/{name}/refusals:
    get:
      operationId: listRefusals
      tags: [upstreams]
      summary: List the latest refused webhooks, newest first
      parameters:
        - $ref: '#/components/parameters/name'
      responses:
        '200':
          description: The refusals.
          content: {application/json: {schema: {$ref: '#/components/schemas/RefusalList'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/upstreams/{name}/relay:
    get:
      operationId: getRelay
      tags: [upstreams]
      summary: Show the secrets that sign the caller's drop-in webhooks, or an application's
      parameters:
        - $ref: '#/components/parameters/name'
        - $ref: '#/components/parameters/app'
      responses:
        '200':
          description: One secret for each of the upstream's relay_secrets.
          content: {application/json: {schema: {$ref: '#/components/schemas/Relay'}}}
        default: {$ref: '#/components/responses/Problem'}
  /v1/upstreams/{name}/pause:
    post:
      operationId: pauseUpstream
      tags: [upstreams]
      summary: Stop submits; polling goes on
      parameters:
        - $ref: '#/components/parameters/name'
      responses:
        '200': {$ref: '#/components/responses/Upstream'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/upstreams/{name}/resume:
    post:
      operationId: resumeUpstream
      tags: [upstreams]
      summary: Restart submits, and probe any other pause now
      description: >-
        It ends an operator's pause and a hold for lost files. Where there is neither, it sends the tasks that
        wait after a restore, lost data or a rename.
      parameters:
        - $ref: '#/components/parameters/name'
      responses:
        '200': {$ref: '#/components/responses/Upstream'}
        default: {$ref: '#/components/responses/Problem'}
  /v1/upstreams/{name}/drop:
    post:
      operationId: dropUpstream
      tags: [upstreams]
      summary: Remove every task of an upstream that is no longer configured
      parameters:
        - $ref: '#/components/parameters/name'
      responses:
        '200': {$ref: '#/components/responses/Bulk'}
        default: {$ref: '#/components/responses/Problem'}
  /files/{secret}/{name}:
    get:
      operationId: followLink
      tags: [tasks]
      summary: Get a file by its lasting link, which is the url of a task's file
      description: >-
        It takes Range and HEAD, and waits up to 25 s for a pending file. With `files_url`, the webhook listener serves it too.
      security: []
      parameters:
        - {name: secret, in: path, required: true, schema: {type: string}}
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        '200': {$ref: '#/components/responses/Bytes'}
        '206': {$ref: '#/components/responses/Bytes'}
        '302': {description: "The file is lost, or its download keeps failing. Location is the upstream's link."}
        '304': {description: 'If-None-Match has the ETag, which is the sha256.'}
        default: {$ref: '#/components/responses/Problem'}
  /healthz:
    get:
      operationId: getHealth
      tags: [operations]
      summary: Liveness
      security: []
      responses:
        '200':
          description: The process runs.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}
  /readyz:
    get:
      operationId: getReadiness
      tags: [operations]
      summary: Readiness
      security: []
      responses:
        '200':
          description: The store answers, and no shutdown has begun.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}
  /metrics:
    get:
      operationId: getMetrics
      tags: [operations]
      summary: Prometheus metrics
      responses:
        '200':
          description: This instance's metrics.
          content: {text/plain: {schema: {type: string}}}
        default: {$ref: '#/components/responses/Problem'}
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      tags: [operations]
      summary: This document
      security: []
      responses:
        '200':
          description: OpenAPI 3.0.
          content: {application/yaml: {}}
        default: {$ref: '#/components/responses/Problem'}
  /hooks/{upstream}:
    servers: [{url: 'http://127.0.0.1:8080', description: hooks_listen}]
    post:
      operationId: receiveSigned
      tags: [webhooks]
      summary: The shared URL, authenticated by signature
      description: >-
        400 names no task, 401 is not authenticated, 404 has no such upstream, 413 is over the limit,
        and 503 could not be stored, so send it again. HEAD and OPTIONS get 200, and another method gets
        405 unless the profile names it. A vendor's challenge is answered as its profile says.
      security: []
      parameters:
        - $ref: '#/components/parameters/hook_upstream'
      requestBody:
        description: The upstream's own message, optionally with `Content-Encoding` gzip.
        content: {'*/*': {}}
      responses:
        '200':
          description: The webhook is stored, a duplicate, a reason to poll, or deliberately ignored.
          content: {application/json: {schema: {$ref: '#/components/schemas/Receipt'}}}
        default: {$ref: '#/components/responses/Problem'}
    get:
      operationId: identifyGateway
      tags: [webhooks]
      summary: See which gateway a public URL leads to
      security: []
      parameters:
        - $ref: '#/components/parameters/hook_upstream'
      responses:
        '405':
          description: Always, with a `Gateway-Id` header that equals the upstream's `webhooks.gateway_id`.
          content: {application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}}
        default: {$ref: '#/components/responses/Problem'}
  /hooks/{upstream}/{token}:
    servers: [{url: 'http://127.0.0.1:8080', description: hooks_listen}]
    post:
      operationId: receive
      tags: [webhooks]
      summary: A task's own URL, or the shared URL with webhook_token
      description: >-
        400 names no task, 401 is not authenticated, 404 has no such upstream, 413 is over the limit,
        and 503 could not be stored, so send it again. HEAD and OPTIONS get 200, and another method gets
        405 unless the profile names it. A vendor's challenge is answered as its profile says.
      security: []
      parameters:
        - $ref: '#/components/parameters/hook_upstream'
        - $ref: '#/components/parameters/token'
      requestBody:
        description: The upstream's own message, optionally with `Content-Encoding` gzip.
        content: {'*/*': {}}
      responses:
        '200':
          description: The webhook is stored, a duplicate, a reason to poll, or deliberately ignored.
          content: {application/json: {schema: {$ref: '#/components/schemas/Receipt'}}}
        default: {$ref: '#/components/responses/Problem'}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "One of api_tokens, which are operators', or an application's token."}

  parameters:
    to:
      name: to
      in: query
      description: >-
        A configured subscriber that takes over the dead deliveries of `subscriber`, and the pending
        ones too if that is no longer configured.
      schema: {type: string}
    id: {name: id, in: path, required: true, schema: {type: string}}
    event_id: {name: event_id, in: path, required: true, schema: {type: string}}
    name: {name: name, in: path, required: true, schema: {type: string}}
    hook_upstream: {name: upstream, in: path, required: true, schema: {type: string}}
    token: {name: token, in: path, required: true, schema: {type: string}}
    Idempotency-Key: {name: Idempotency-Key, in: header, description: The same as `key`., schema: {type: string}}
    upstream:
      name: upstream
      in: query
      description: Any of these upstreams, repeated or separated by commas.
      schema: {type: array, items: {type: string}}
    state:
      name: state
      in: query
      description: Any of these states, repeated or separated by commas, in any letter case.
      schema: {type: array, items: {type: string}}
    type:
      name: type
      in: query
      description: Any of these event types, with or without `task.`.
      schema: {type: array, items: {type: string}}
    key:
      name: key
      in: query
      description: Exactly this key.
      schema: {type: string}
    upstream_id:
      name: upstream_id
      in: query
      description: Exactly this upstream id.
      schema: {type: string}
    label:
      name: label
      in: query
      description: NAME:VALUE. A task must have all that are given.
      schema: {type: array, items: {type: string}}
    settled_by:
      name: settled_by
      in: query
      description: One of webhook, poll, submit, operator and gateway.
      schema: {type: string}
    since:
      name: since
      in: query
      description: Created at or after this. RFC 3339, a date, Unix seconds or milliseconds, or a duration before now.
      schema: {type: string}
    until:
      name: until
      in: query
      description: Created before this, which is written like `since`.
      schema: {type: string}
    group_name:
      name: name
      in: path
      required: true
      schema: {type: string}
    group:
      name: group
      in: query
      description: In the group of this name.
      schema: {type: string}
    app:
      name: app
      in: query
      description: Of this application or, with `operator`, of none.
      schema: {type: string}
    subscriber:
      name: subscriber
      in: query
      description: Only deliveries to this subscriber.
      schema: {type: string}
    limit:
      name: limit
      in: query
      description: The most on one page.
      schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
    cursor:
      name: cursor
      in: query
      description: The `next_cursor` of the page before.
      allowEmptyValue: true
      schema: {type: string}
    wait:
      name: wait
      in: query
      description: How long to hold the request for, such as 30s, and at most 1h. When it is over, the answer is what there is.
      allowEmptyValue: true
      schema: {type: string}
    dry_run:
      name: dry_run
      in: query
      description: Check each request, and store nothing.
      schema: {type: boolean}

  responses:
    Task:
      description: The task.
      content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}
    Bulk:
      description: How many tasks were selected, and how many of them changed.
      content: {application/json: {schema: {$ref: '#/components/schemas/Bulk'}}}
    Upstream:
      description: How the upstream stands now.
      content: {application/json: {schema: {$ref: '#/components/schemas/Upstream'}}}
    Group:
      description: How the group stands now.
      content: {application/json: {schema: {$ref: '#/components/schemas/Group'}}}
    Bytes:
      description: The upstream's bytes, less secrets, with the upstream's content type.
      content: {'*/*': {}}
    Problem:
      description: An error.
      content: {application/problem+json: {schema: {$ref: '#/components/schemas/Problem'}}}

  schemas:
    Problem:
      description: RFC 9457. Programs go by `code`, and `detail` is for people.
      type: object
      required: [title, status, code, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        code:
          type: string
          enum: [malformed_json, unknown_field, invalid_request, unknown_upstream, label_not_kept, bad_cursor, unauthenticated,
            forbidden, not_found, no_result, method_not_allowed, too_slow, key_conflict, wrong_state, mismatch, cursor_trimmed, erased,
            length_required, too_large, group_closed, bad_range, internal, upstream_failed, unavailable, storage_full, storage_unsafe]
        detail: {type: string}
        resume_cursor: {type: string, description: 'With cursor_trimmed, the cursor of the oldest events kept.'}

    State:
      type: string
      enum: [waiting, submitted, pending, running, unknown, succeeded, failed, cancelled, expired]
    Time: {type: string, format: date-time}
    OptionalTime: {type: string, format: date-time, nullable: true}
    Literal:
      description: A string, or a number, of which every digit is kept.
      oneOf: [{type: string}, {type: number}]
    Strings: {type: object, additionalProperties: {type: string}}
    ByState: {type: object, description: A number for every state., additionalProperties: {type: integer}}

    TaskRequest:
      description: Has `input` to submit, or `upstream_id` to track.
      type: object
      additionalProperties: false
      properties:
        upstream: {type: string, description: May be left out where there is only one.}
        operation: {type: string, description: 'Which one, where the upstream has several.'}
        key: {type: string, maxLength: 255, description: Unique within the upstream and the application while the task is kept.}
        labels: {$ref: '#/components/schemas/Strings'}
        input:
          nullable: true
          description: The upstream's own request body. It is a list of one task only where the upstream takes a list.
          anyOf: [{type: object, additionalProperties: true, nullable: true}, {type: array, items: {type: object, additionalProperties: true}}]
        params: {$ref: '#/components/schemas/Strings'}
        give_up_after: {type: string, description: 'This task''s own limit, such as 2h.'}
        after: {type: string, description: The id or key of a task of the same upstream that must succeed first.}
        always: {type: boolean, description: 'With `after`, run however that task ends.'}
        stop_after:
          type: string
          description: For a start, such as MoreLogin's `phone.power_on`, how long after it is sent the gateway stops what it started.
          example: 30m
        group: {type: string, maxLength: 128, description: 'The first task makes the group, which may span upstreams.'}
        priority: {type: integer, minimum: -100, maximum: 100, description: 'Of the tasks that wait at the gateway, higher goes first.'}
        retry: {$ref: '#/components/schemas/RetryRule'}
        upstream_id: {$ref: '#/components/schemas/Literal'}
        track: {type: boolean, description: 'With `input`, watch an operation that the caller sent itself.'}
        submitted_at: {$ref: '#/components/schemas/Literal'}
        webhook: {type: boolean, description: 'When tracking, false says that no webhook will come.'}
      example: {upstream: answers, key: order-17, labels: {run: dec}, input: {taskType: GEMINI, payload: {prompt: best trail shoes}}}
    RetryRule:
      description: Has a task that fails repeated as a new one. It replaces the upstream's rule.
      type: object
      additionalProperties: false
      required: [max]
      properties:
        max: {type: integer, minimum: 0, maximum: 20}
        'on': {type: array, maxItems: 32, items: {type: string}, description: 'The error codes to retry. By default, any.'}
    Batch:
      type: object
      additionalProperties: false
      required: [tasks]
      properties:
        tasks: {type: array, maxItems: 1000, items: {$ref: '#/components/schemas/TaskRequest'}}
    Resolution:
      type: object
      additionalProperties: false
      minProperties: 1
      maxProperties: 2
      description: Exactly one of `upstream_id`, `resubmit` and `state`.
      properties:
        upstream_id: {$ref: '#/components/schemas/Literal'}
        resubmit: {type: boolean, enum: [true]}
        state: {type: string, enum: [failed]}
        force: {type: boolean, description: Takes `upstream_id` despite a mismatch. For operators only.}

    Candidates:
      type: object
      required: [candidates, complete, not_checked]
      properties:
        candidates: {type: array, items: {$ref: '#/components/schemas/Candidate'}}
        complete: {type: boolean, description: The list was read back to the task's time. A job can still be listed later.}
        not_checked: {type: string, nullable: true, description: Why it is not complete.}
    Candidate:
      type: object
      required: [upstream_id, created_at, status, evidence, other_tasks]
      properties:
        upstream_id: {type: string}
        created_at: {type: string, format: date-time, nullable: true, description: By the vendor's clock.}
        status: {type: string, nullable: true, description: The vendor's own word.}
        evidence:
          type: array
          description: What the job has in common with the task, strongest first. `time` means that it was created while the submit was out.
          items: {type: string, enum: [tag, earlier_attempt, input, request_ids, part_of_input, size, kind, time]}
        other_tasks: {type: array, items: {type: string}, description: Up to 20 other tasks that may have bought it.}

    Task:
      type: object
      required: [id, version, upstream, operation, key, labels, app, upstream_id, request_id, state, reason,
        upstream_status, settled_by, error, polls, webhooks, created_at, settled_at, erased_at, next_poll_at, window_closes_at,
        group, priority, params, cost, cost_basis, retry_of, retried_by, trace_id]
      properties:
        id: {type: string}
        version: {type: integer, description: Rises with every change.}
        upstream: {type: string}
        operation: {type: string}
        key: {type: string, nullable: true}
        labels: {$ref: '#/components/schemas/Strings'}
        app: {type: string, nullable: true, description: The application that owns the task. Null for an operator's.}
        upstream_id: {type: string, nullable: true}
        request_id: {type: string, nullable: true, description: The upstream's id for the call that it accepted.}
        state: {$ref: '#/components/schemas/State'}
        reason: {type: string, nullable: true, description: 'Why the task is waiting, unknown, expired or cancelled. While sending is held, a task in line has the reason of the pause, or storage if there is no room for its result.'}
        upstream_status: {type: string, nullable: true, description: The upstream's own word.}
        settled_by: {type: string, nullable: true, enum: [webhook, poll, submit, operator, gateway, null]}
        input:
          nullable: true
          description: Absent from lists, batches and events.
          anyOf: [{type: object, additionalProperties: true, nullable: true}, {type: array, items: {type: object, additionalProperties: true}}]
        result: {nullable: true, description: Any JSON. Absent from lists and batches.}
        result_omitted: {type: boolean, description: 'There is a result, which only the result route has: it is binary, nested over 120 deep, or too large for an event or for limits.reply_size.'}
        files:
          type: array
          description: Those that the result links to or consists of, in its order. Absent if there are none.
          items: {$ref: '#/components/schemas/File'}
        error: {$ref: '#/components/schemas/Failure'}
        group: {type: string, nullable: true}
        priority: {type: integer}
        params: {$ref: '#/components/schemas/Strings'}
        cost: {type: number, description: 'What the task has cost, over all its attempts. It is the estimate while the task is under way.'}
        cost_basis:
          type: string
          nullable: true
          enum: [vendor, usage, price, estimate, free, null]
          description: Where the cost of the last attempt comes from. On a task that has ended, estimate means that its real cost is not known.
        retry_of: {type: string, nullable: true, description: The failed task that this one repeats.}
        retried_by: {type: string, nullable: true, description: The task that repeats this one.}
        polls: {type: integer}
        webhooks: {type: integer}
        created_at: {$ref: '#/components/schemas/Time'}
        settled_at: {$ref: '#/components/schemas/OptionalTime'}
        erased_at: {$ref: '#/components/schemas/OptionalTime'}
        next_poll_at: {$ref: '#/components/schemas/OptionalTime'}
        window_closes_at: {$ref: '#/components/schemas/OptionalTime'}
        trace_id: {type: string, nullable: true}
    Failure:
      type: object
      nullable: true
      required: [code, message]
      properties:
        code: {type: string}
        message: {type: string}
    TaskList:
      type: object
      required: [tasks, next_cursor]
      properties:
        tasks: {type: array, items: {$ref: '#/components/schemas/Task'}}
        next_cursor: {type: string, nullable: true, description: Null on the last page. Any other may be short or empty.}
    BatchReply:
      type: object
      required: [results]
      properties:
        results: {type: array, items: {$ref: '#/components/schemas/BatchResult'}}
    BatchResult:
      type: object
      properties:
        task: {$ref: '#/components/schemas/Task'}
        error: {$ref: '#/components/schemas/Problem'}
        price: {type: number, description: 'In a dry run, the price or estimate of a new task, unless it is 0.'}
    Counts:
      type: object
      required: [counts]
      properties:
        counts: {$ref: '#/components/schemas/ByState'}
        breakdown: {type: array, items: {$ref: '#/components/schemas/Share'}, description: 'With `by`, in the order of the values.'}
    Share:
      type: object
      required: [value, counts, cost]
      properties:
        value: {type: string, nullable: true, description: Null for the tasks that have none.}
        counts: {$ref: '#/components/schemas/ByState'}
        cost: {type: number}
    Bulk:
      type: object
      required: [matched, changed]
      properties:
        matched: {type: integer}
        changed: {type: integer}
    History:
      type: object
      required: [history]
      properties:
        history: {type: array, items: {$ref: '#/components/schemas/Entry'}}
    Entry:
      type: object
      required: [time, source, seen, decision, state, count, by]
      properties:
        time: {$ref: '#/components/schemas/Time'}
        source: {type: string, enum: [webhook, poll, submit, operator, gateway, delivery]}
        seen: {type: string, nullable: true}
        decision: {type: string}
        state: {$ref: '#/components/schemas/State'}
        count: {type: integer, description: How often this happened in a row. The time is that of the last.}
        by: {type: string, nullable: true, description: 'The application that asked for it, or operator. Null if no caller did.'}

    Event:
      description: An entry of the feed, and the body of a delivery to a subscriber.
      type: object
      required: [id, type, timestamp, data]
      properties:
        id: {type: string, description: Also the webhook-id of every delivery.}
        type: {type: string, enum: [task.succeeded, task.failed, task.cancelled, task.expired, task.unknown, task.file_lost]}
        timestamp: {$ref: '#/components/schemas/Time'}
        data: {$ref: '#/components/schemas/Task'}
    File:
      type: object
      additionalProperties: false
      required: [source, url, state, size, sha256, content_type, error]
      properties:
        source: {type: string, description: The upstream's link.}
        url:
          type: string
          nullable: true
          description: The lasting link, which needs no token. A file that an earlier release listed has none until it is kept.
        name: {type: string, description: 'What to save it as, where the profile says.'}
        state: {type: string, enum: [pending, kept, lost, deleted], description: Only a drop-in client deletes a file.}
        size: {type: integer, nullable: true}
        sha256: {type: string, nullable: true}
        content_type: {type: string, nullable: true}
        error: {type: string, nullable: true, description: 'Why it is lost, or why the last attempt at it failed.'}
    GroupEvent:
      description: Goes only to those who name its type.
      type: object
      required: [id, type, timestamp, data]
      properties:
        id: {type: string}
        type: {type: string, enum: [group.completed]}
        timestamp: {$ref: '#/components/schemas/Time'}
        data: {$ref: '#/components/schemas/Group'}
    Group:
      description: Of a task and its retries, `counts` has only the last, and `cost` all.
      type: object
      required: [name, app, state, counts, cost, created_at, completed_at]
      properties:
        name: {type: string}
        app: {type: string, nullable: true}
        state: {type: string, enum: [open, closed, completed]}
        counts: {$ref: '#/components/schemas/ByState'}
        cost: {type: number}
        created_at: {$ref: '#/components/schemas/Time'}
        completed_at: {$ref: '#/components/schemas/OptionalTime'}
    GroupList:
      type: object
      required: [groups, next_cursor]
      properties:
        groups: {type: array, items: {$ref: '#/components/schemas/Group'}}
        next_cursor: {type: string, nullable: true}
    Budget:
      type: object
      required: [upstream, app, label, value, per, limit, spent, waiting, renews_at]
      properties:
        upstream: {type: string}
        app: {type: string, nullable: true}
        label: {type: string, nullable: true}
        value: {type: string, nullable: true, description: 'In lower case and without surrounding space. With a label, null stands for the tasks that lack it.'}
        per: {type: string, enum: [day, month]}
        limit: {type: number}
        spent: {type: number, description: With the prices of the tasks under way.}
        waiting: {type: integer, description: The tasks that it holds back.}
        renews_at: {$ref: '#/components/schemas/Time'}
    Costs:
      description: >-
        `since` and `until` are the period that was asked for, widened to whole days.
        `complete_since` is set if the ledger may lack what was spent in that period before this time.
      type: object
      required: [currency, total, since, until, complete_since, rows]
      properties:
        currency: {type: string, nullable: true}
        total: {type: number}
        since: {type: string, format: date-time, nullable: true}
        until: {type: string, format: date-time, nullable: true}
        complete_since: {type: string, format: date-time, nullable: true}
        rows: {type: array, items: {$ref: '#/components/schemas/CostRow'}}
    CostRow:
      type: object
      required: [by, tasks, cost]
      properties:
        by:
          type: object
          description: The value of each dimension, or null for the tasks that have none. With `group` comes `app`.
          additionalProperties: {type: string, nullable: true}
        tasks: {type: integer, description: 'How many were sent, also for free. A resubmitted task counts for each attempt.'}
        cost: {type: number}
    BudgetList:
      type: object
      required: [currency, budgets]
      properties:
        currency: {type: string, nullable: true}
        budgets: {type: array, items: {$ref: '#/components/schemas/Budget'}}
    EventList:
      type: object
      required: [events, next_cursor, more]
      properties:
        events: {type: array, items: {oneOf: [{$ref: '#/components/schemas/Event'}, {$ref: '#/components/schemas/GroupEvent'}]}}
        next_cursor: {type: string, description: Always set.}
        more: {type: boolean, description: 'The page ended before the end of the feed was seen, so ask again at once.'}
    Delivery:
      type: object
      required: [event_id, task_id, subscriber, attempts, last_at, last_status, last_error, last_reply]
      properties:
        event_id: {type: string}
        task_id: {type: string}
        subscriber: {type: string}
        attempts: {type: integer}
        last_at: {$ref: '#/components/schemas/Time'}
        last_status: {type: integer, nullable: true, description: Null if there was no reply.}
        last_error: {type: string, nullable: true}
        last_reply: {type: string, nullable: true, description: The start of the subscriber's answer.}
    DeliveryList:
      type: object
      required: [deliveries, next_cursor]
      properties:
        deliveries: {type: array, items: {$ref: '#/components/schemas/Delivery'}}
        next_cursor: {type: string, nullable: true, description: Null on the last page.}

    Upstream:
      description: Its `paused` is the gravest of `pauses`, and `window_closes_at` the nearest of its open tasks'.
      type: object
      required: [name, profile, counts, paused, pauses, window_closes_at, overdue_polls, lookups, webhooks, deliveries]
      properties:
        name: {type: string}
        profile: {type: string}
        counts: {$ref: '#/components/schemas/ByState'}
        paused: {$ref: '#/components/schemas/Pause'}
        pauses: {type: array, items: {$ref: '#/components/schemas/Pause'}}
        window_closes_at: {$ref: '#/components/schemas/OptionalTime'}
        overdue_polls: {type: integer}
        lookups: {$ref: '#/components/schemas/Lookups'}
        webhooks: {$ref: '#/components/schemas/Webhooks'}
        deliveries: {$ref: '#/components/schemas/Deliveries'}
        file_names: {type: array, items: {type: string}, description: "The fixed names that its tasks' files can have, such as `output.jsonl`."}
    Lookups:
      description: Counts the open tasks whose last three look-ups failed, and gives the oldest with what it last met.
      type: object
      required: [failing, task_id, seen]
      properties:
        failing: {type: integer}
        task_id: {type: string, nullable: true}
        seen: {type: string, nullable: true}
    Pause:
      type: object
      nullable: true
      required: [reason, since, calls, detail, probe_at]
      properties:
        reason: {type: string, enum: [operator, auth, credit, rate, concurrency, unavailable, storage, losses, renamed]}
        since: {$ref: '#/components/schemas/Time'}
        calls: {type: string, enum: [submit, poll]}
        detail: {type: string, nullable: true, description: What the upstream said.}
        probe_at: {$ref: '#/components/schemas/OptionalTime'}
    Webhooks:
      type: object
      required: [state, last_at, missed, rejected, url, gateway_id]
      properties:
        state: {type: string, enum: [healthy, degraded, 'off']}
        last_at: {$ref: '#/components/schemas/OptionalTime'}
        missed: {type: integer}
        rejected: {type: integer}
        url: {type: string, nullable: true, description: 'The shared URL, without any token.'}
        gateway_id: {type: string}
    Deliveries:
      description: Counts the tasks that have such deliveries.
      type: object
      required: [pending, dead]
      properties:
        pending: {type: integer}
        dead: {type: integer}
    UpstreamList:
      type: object
      required: [upstreams]
      properties:
        upstreams: {type: array, items: {$ref: '#/components/schemas/Upstream'}}
    Audit:
      type: object
      required: [upstream, since, until, complete, counts, problems, notes, differences, omitted, balance, not_checked]
      properties:
        upstream: {type: string}
        since: {$ref: '#/components/schemas/Time'}
        until: {$ref: '#/components/schemas/Time'}
        complete: {type: boolean, description: True if not_checked is empty.}
        counts: {$ref: '#/components/schemas/AuditCounts'}
        problems: {type: integer, description: 'The duplicate, gateway_only and state_differs differences that nobody has acknowledged.'}
        notes: {type: integer, description: The other differences that nobody has acknowledged.}
        differences: {type: array, items: {$ref: '#/components/schemas/Difference'}, description: 'The gravest 1,000.'}
        omitted: {type: integer, description: The differences that are counted and not listed.}
        balance: {nullable: true, allOf: [{$ref: '#/components/schemas/Balance'}]}
        not_checked: {type: array, items: {type: string}, description: A sentence for each thing that could not be compared.}
    AuditCounts:
      type: object
      description: With acknowledged differences, and the open problems of earlier periods.
      required: [matched, vendor_only, gateway_only, duplicate, state_differs, cost_differs]
      properties:
        matched: {type: integer}
        vendor_only: {type: integer}
        gateway_only: {type: integer}
        duplicate: {type: integer}
        state_differs: {type: integer}
        cost_differs: {type: integer}
    Difference:
      type: object
      required: [id, kind, upstream_id, task_id, created_at, detail, acknowledged]
      properties:
        id: {type: string, description: The same in every report that has the difference.}
        kind: {type: string, enum: [duplicate, gateway_only, state_differs, cost_differs, vendor_only]}
        upstream_id: {type: string, nullable: true, description: 'A job, or a resource such as phone:12. Null for the balance.'}
        task_id: {type: string, nullable: true}
        created_at: {type: string, format: date-time, nullable: true, description: When the job was created.}
        detail: {type: string, description: For people.}
        acknowledged: {type: boolean}
    Balance:
      type: object
      description: Between two readings of a prepaid balance, leaving out the intervals in which it rose.
      required: [since, until, fell_by, recorded, allowance]
      properties:
        since: {$ref: '#/components/schemas/Time'}
        until: {$ref: '#/components/schemas/Time'}
        fell_by: {type: number}
        recorded: {type: number}
        allowance: {type: number, description: How far the two may be apart because tasks were under way.}
    Acknowledgement:
      type: object
      description: Give one of the two.
      properties:
        ids: {type: array, maxItems: 100, items: {type: string}}
        all: {type: boolean}
    Finding:
      type: object
      required: [level, code, upstream, message, fix]
      properties:
        level: {type: string, enum: [problem, note], description: A problem needs a person.}
        code: {type: string, description: 'A stable name, such as store_full or results_at_risk. More may be added.'}
        upstream: {type: string, nullable: true, description: Null if the finding is about the store.}
        message: {type: string, description: 'What is wrong and what it will cost, for people. It may quote an upstream.'}
        fix: {type: string, description: What to do.}
    FindingList:
      type: object
      required: [findings]
      properties:
        findings: {type: array, items: {$ref: '#/components/schemas/Finding'}}
    Refusal:
      type: object
      required: [at, status, reason, remote]
      properties:
        at: {$ref: '#/components/schemas/Time'}
        status: {type: integer}
        reason: {type: string}
        remote: {type: string, description: The peer's address.}
        task: {type: string, description: Set if the URL was a task's own.}
    RefusalList:
      type: object
      required: [refusals]
      properties:
        refusals: {type: array, items: {$ref: '#/components/schemas/Refusal'}}
    Relay:
      type: object
      required: [secrets]
      properties:
        secrets: {type: array, items: {type: string}}
    Receipt:
      type: object
      required: [result]
      properties:
        result: {type: string, description: 'What the gateway decided, such as settled, duplicate, cued, adopted or ignored.'}
