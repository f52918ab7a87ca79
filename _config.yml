title: condvm
author: The condvm developers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "**/.*", _build]

# The one setting behind the launch and source buttons. Left empty, it is filled from the
# environment by book/_extension/hosting.py; with no address at all, those buttons are left out.
repository:
  url: ""
  branch: main

execute:
  execute_notebooks: force  # A cache would publish stale numbers after the package changes.
  run_in_temp: true  # As a reader would run a download: in an empty folder.
  timeout: 120
  stderr_output: error

bibtex_bibfiles:
  - book/bibliography/svm.bib
  - book/bibliography/optimize.bib
  - book/bibliography/nod.bib

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, substitution]

latex:
  latex_engine: xelatex
  use_jupyterbook_latex: false
  latex_documents:
    targetname: condvm.tex
    title: Condensed Vector Machines

sphinx:
  local_extensions:
    api: book/_extension
    downloads: book/_extension
    hosting: book/_extension
    printing: book/_extension
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.autosummary
    - sphinx.ext.napoleon
    - sphinx_exercise
    - sphinx-mathjax-offline
  config:
    autodoc_typehints: none
    autosummary_generate: false  # api.py writes the pages.
    bibtex_default_style: plain
    bibtex_reference_style: author_year
    default_role: literal  # Docstrings put names between single backquotes.
    copybutton_prompt_is_regexp: true
    copybutton_prompt_text: '>>> |\.\.\. '  # An example is copied without its prompts and output.
    exercise_style: solution_follow_exercise  # A title that is no link, so that a click unfolds it.
    html_context: {default_mode: auto}
    latex_elements:
      papersize: a4paper
      extraclassoptions: oneside
      fncychap: ""
      preamble: >-  # Its last lines keep the bibliography in the chapter of references.
        \newfontfamily\japanese{IPAexGothic}
        \usepackage{newunicodechar}\newunicodechar{ⱼ}{\textsubscript{j}}
        \newunicodechar{ₖ}{\textsubscript{k}}\newunicodechar{ᵀ}{\textsuperscript{T}}
        \renewcommand{\bibname}{References}
        \renewenvironment{sphinxthebibliography}[1]
        {\renewcommand{\chapter}[2]{}\begin{thebibliography}{#1}}{\end{thebibliography}}
      printindex: ""
      tableofcontents: >-
        \renewcommand{\contentsname}{Contents}\sphinxtableofcontents
        \pagenumbering{arabic}\chapter*{Preface}\markboth{Preface}{Preface}
      sphinxsetup: hmargin=2.2cm
      fvset: '\fvset{fontsize=\footnotesize}'  # Fits 100 columns of code.
    latex_domain_indices: false
    latex_use_xindy: false
    myst_heading_anchors: 3
    napoleon_custom_sections: [[Attributes, params_style]]
    napoleon_use_param: false
    napoleon_use_rtype: false
    nb_code_prompt_hide: Hide the code
    nb_code_prompt_show: Show the code
    nb_execution_raise_on_error: true
    nb_merge_streams: true
    # The LaTeX of a source listing would be set as maths, so printing.py takes its HTML.
    nb_mime_priority_overrides: [[latex, text/latex, null], [latex, text/html, 55]]
    nb_render_markdown_format: myst  # For tables that cells write.
    toc_object_entries_show_parents: hide
