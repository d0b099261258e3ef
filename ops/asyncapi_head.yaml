# docs/asyncapi.yaml without its schemas, which generate_asyncapi.py adds.
asyncapi: 3.0.0
info:
  title: Moorage's events
  version: "1"
  description: What a Moorage installation tells of its jobs, queues and executors.
servers:
  api:
    host: 127.0.0.1:50051
    protocol: grpc
    security: [{type: http, scheme: bearer}]
  nats:
    host: 127.0.0.1:4222
    protocol: nats
    description: For operators. Its credentials open the whole installation.
channels:
  records:
    address: /moorage.v1.Moorage/WatchEvents
    description: One record for each thing that happened to each job, in order, of the queues that the caller may watch.
    servers: [{$ref: "#/servers/api"}]
    messages:
      record: {$ref: "#/components/messages/Record"}
  log:
    address: moorage.{incarnation}.events
    description: The JetStream stream MOORAGE_EVENTS. A commit's position is its sequence number.
    servers: [{$ref: "#/servers/nats"}]
    parameters:
      incarnation: {description: The id of this log. It changes with a restore.}
    messages:
      commit: {$ref: "#/components/messages/Commit"}
operations:
  sendRecords:
    action: send
    channel: {$ref: "#/channels/records"}
  commit:
    action: send
    channel: {$ref: "#/channels/log"}
components:
  messages:
    Record:
      summary: As the SDK and `moorage events --json` give it. On the wire it is a moorage.v1.EventRecord.
      contentType: application/json
      payload: {$ref: "#/components/schemas/Record"}
    Commit:
      summary: One atomic commit, a moorage.v1.Commit of log.proto. Each of its events has exactly one fact.
      contentType: application/x-protobuf
      payload: {$ref: "#/components/schemas/log.Commit"}
