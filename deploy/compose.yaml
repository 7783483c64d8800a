# A worker that collects and publishes, an S3 server, and the API. docs/how-to/deploy.md starts it.
name: tocsin

x-tocsin: &tocsin
  build: ..
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    s3: { condition: service_healthy }

x-bucket: &bucket
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1

services:
  worker:
    <<: *tocsin
    command: [worker, s3://tocsin/snapshots]
    environment:
      <<: *bucket
      AWS_ACCESS_KEY_ID: writer
      AWS_SECRET_ACCESS_KEY: ${WRITER_SECRET:?put it in deploy/.env}
    env_file:
      - { path: worker.env, required: false } # the sources' logins
    volumes: [data:/data]

  api:
    <<: *tocsin
    command: [api, s3://tocsin/snapshots]
    environment:
      <<: *bucket
      AWS_ACCESS_KEY_ID: reader
      AWS_SECRET_ACCESS_KEY: ${READER_SECRET:?put it in deploy/.env}
      TOCSIN_API_TRUSTED_PROXY: ${TOCSIN_API_TRUSTED_PROXY:-}
    ports: ["127.0.0.1:${API_PORTS:-8080}:8080"]
    read_only: true
    volumes: [/tmp] # for sorting; on disk, as a tmpfs would count as memory
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health')"]
      start_period: 2m

  s3:
    image: chrislusf/seaweedfs:4.18
    command:
      - server
      - -dir=/data
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=256
      - -volume.max=0
      - -ip=127.0.0.1 # Only its S3 port asks for keys, so the others stay inside its container.
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.config=/etc/seaweedfs/identities.json
    restart: unless-stopped
    configs:
      - { source: identities, target: /etc/seaweedfs/identities.json }
    volumes: [snapshots:/data]
    healthcheck:
      # Finding no bucket, it makes one, and passes the next time.
      test: >-
        wget -q -O /dev/null http://127.0.0.1:8333/healthz && {
        wget -q -O /dev/null http://127.0.0.1:8888/buckets/tocsin/ ||
        { echo s3.bucket.create -name tocsin | weed shell -master 127.0.0.1:9333; false; }; }
      interval: 5s
      start_period: 1m

configs:
  identities:
    content: |
      {"identities": [
        {"name": "writer", "actions": ["Read:tocsin", "Write:tocsin", "List:tocsin"],
         "credentials": [{"accessKey": "writer", "secretKey": "${WRITER_SECRET}"}]},
        {"name": "reader", "actions": ["Read:tocsin", "List:tocsin"],
         "credentials": [{"accessKey": "reader", "secretKey": "${READER_SECRET}"}]}
      ]}

volumes:
  data:
  snapshots:
