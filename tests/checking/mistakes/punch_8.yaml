apiVersion: example.org/v2
kind: SparkPunchline
spec:
  dag:
    - id: input
      kind: source
      type: generator
      settings:
        messages: [{ name: Ada }]
      out: [{ id: names, table: data }]
    - id: names
      kind: function
      type: sql
      settings:
        statements:
          - output_table_name: data
            statement: |
              SELECT name,
                     lenght(name) AS size
              FROM input_data
      out: [{ id: screen, table: data }]
    - id: screen
      kind: sink
      type: show
      settings:
        truncat: false
