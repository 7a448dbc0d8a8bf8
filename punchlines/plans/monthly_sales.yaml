# The template of monthly.plan.yaml, which gives it `from`, `to`, `month` and `folder`.
dag:
  - type: file_input
    component: sales
    settings:
      path: ../data/sales.csv
      options: { header: true, inferSchema: true }
    publish: [{ stream: all }]

  - type: sql
    component: totals
    settings:
      statement: |
        SELECT product, count(*) AS orders, round(sum(amount), 2) AS amount
        FROM sales_all
        WHERE day >= '{{ from }}' AND day < '{{ to }}'
        GROUP BY product
        ORDER BY amount DESC
    subscribe: [{ component: sales, stream: all }]
    publish: [{ stream: month }]

  - type: file_output
    component: save
    settings:
      path: "{{ folder }}/sales-{{ month }}.csv"
      save_mode: overwrite
      options: { header: true }
    subscribe: [{ component: totals, stream: month }]
