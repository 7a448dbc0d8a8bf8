# The form of Punch 8: a node's `out` names those that read it, and a dataset is `<id>_<table>`.
apiVersion: punchline.punchplatform.io/v2
kind: SparkPunchline
metadata:
  name: best-products
spec:
  engineSettings:
    spark.sql.session.timeZone: Europe/Paris
  dag:
    - id: sales
      kind: source
      type: file
      settings:
        path: ../data/sales.csv
        options: { header: true, inferSchema: true }
      out:
        - id: rank

    - id: rank
      kind: function
      type: sql
      settings:
        statements:
          - output_table_name: best
            statement: SELECT product, sum(quantity) AS sold FROM sales_default GROUP BY product ORDER BY sold DESC LIMIT 3
      out:
        - id: print
          table: best

    - id: print
      kind: sink
      type: show
