dag:
  - type: elastic_input
    component: logs
    settings:
      indx: logs
      port: ninety
      es.net.ssl: true
      min_row: 1
      output_columns:
        - { field: host.name, alias: host, type: string }
        - field: bytes
          type: integr
    publish: [{ stream: data }]
  - type: sql
    component: totals
    settings:
      statement: >
        SELECT host, sum(bytes) AS bytes
        FROM logs_data
        GROUP BY hots
    subscribe: [{ component: logs, stream: data }]
    publish: [{ stream: data }]
  - type: file_output
    component: saved
    settings:
      path: out/totals
      format: parqet
      save_mode: replace
      partition_by: [hst]
    subscribe: [{ component: totals, stream: data }]
