# data: a data frame with the model's columns, by name. NA is missing.
# at:   for survival, the times to give risks by, if not those that were exported.
# The result is a data frame with a row for each of data's.
hush_predict <- function(data, at = NULL) {
  model <- hush_model
  output <- model$output
  data <- as.data.frame(data, stringsAsFactors = FALSE, check.names = FALSE)
  if (!is.null(at) && output$type != "survival") stop("Only a model of survival times takes `at`.")
  if (!is.null(at) && !(is.numeric(at) && all(is.finite(at) & at >= 0))) stop("`at` must be times from 0 up.")
  rows <- nrow(data)
  bins <- lapply(model$columns, function(column) {
    cells <- .hush_cells(data, column$name)
    if (is.null(cells)) stop("The data has no column ", encodeString(column$name, quote = "'"), ".", call. = FALSE)
    1 + if (column$type == "category") .hush_level(cells, column, model$blank) else .hush_interval(cells, column)
  })
  raw <- matrix(rep(model$intercept / 2^24, each = rows), rows, length(model$intercept))
  for (part in split(seq_len(rows), (seq_len(rows) - 1) %/% 4096)) {  # so that memory stays small
    for (term in model$terms) {
      raw[part, ] <- raw[part, ] + .hush_effect(term, lapply(bins[term$columns + 1], `[`, part))
    }
  }
  result <- switch(output$type,
    class = .hush_classes(raw, output),
    mean = .hush_mean(output$offset + output$scale * raw[, 1], output, data),
    survival = .hush_survival(output$offset + output$scale * raw[, 1], output, at)
  )
  structure(result, class = "data.frame", row.names = seq_len(rows))
}

# Scores the invented test cases, and stops unless the results are hushtab's own.
hush_check <- function() {
  as_columns <- function(side) structure(lapply(side, `[[`, "values"), names = vapply(side, `[[`, "", "name"))
  given <- as_columns(hush_model$tests$input)
  expected <- as_columns(hush_model$tests$output)
  found <- hush_predict(structure(given, class = "data.frame", row.names = seq_along(given[[1]])))
  agree <- function(one, other) {
    if (is.character(other)) return(identical(one, other))
    identical(is.na(one), is.na(other)) && all(abs(one - other) <= 1e-6 * pmax(1, abs(other)), na.rm = TRUE)
  }
  if (!all(mapply(agree, found, expected))) stop("The test cases do not give hushtab's results.")
  message("All ", nrow(found), " test cases give hushtab's results.")
  invisible(TRUE)
}

.hush_utf8 <- function(text) {
  unmarked <- !is.na(text) & Encoding(text) == "unknown" & validUTF8(text)
  if (any(unmarked)) Encoding(text)[unmarked] <- "UTF-8"
  enc2utf8(text)
}

# By its own name, or by the one that read.csv() makes of it, unless another column could have that one.
.hush_cells <- function(data, name) {
  place <- match(name, .hush_utf8(names(data)))
  if (is.na(place)) {
    made <- function(names) suppressWarnings(make.names(names))
    others <- c(vapply(hush_model$columns, `[[`, "", "name"), hush_model$output$exposure)
    if (sum(made(others) == made(name)) == 1) place <- match(made(name), names(data))
  }
  if (!is.na(place)) data[[place]]
}

# Text with no digit, such as "refused", is missing. Other text must read whole: "70 kg" is not guessed at.
.hush_numbers <- function(cells, name, is_date = FALSE) {
  refuse <- function(...) stop("Column ", encodeString(name, quote = "'"), ..., call. = FALSE)
  is_text <- is.character(cells) || is.factor(cells)
  if (!is_text && !all(is.na(cells)) && inherits(cells, c("Date", "POSIXt")) != is_date) {
    refuse(" must hold ", if (is_date) "dates." else "numbers.")
  }
  values <- if (is_text) {
    text <- trimws(as.character(cells))
    read <- if (is_date) .hush_iso(text) else suppressWarnings(as.numeric(text))
    if (!is_date) read <- ifelse(is.na(read), match(tolower(text), c("false", "true")) - 1, read)
    if (any(is.na(read) & grepl("[0-9]", text))) {
      refuse(" holds text that is not ", if (is_date) "a date such as 2024-01-31" else "a plain number", ". Convert it.")
    }
    read
  } else if (inherits(cells, "Date")) {
    floor(as.numeric(cells)) * 86400
  } else if (inherits(cells, "POSIXt")) {
    floor(as.numeric(as.POSIXct(cells)))
  } else if (inherits(cells, "difftime")) {
    floor(as.numeric(cells, units = "secs"))
  } else {
    as.numeric(cells)
  }
  replace(values, !is.finite(values), NA)
}

.hush_iso <- function(text) {
  text[!grepl("^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?Z?)?$", text)] <- NA
  text <- sub("Z", "", sub("T", " ", text))
  whole <- paste0(text, substr(rep("0000-00-00 00:00:00", length(text)), nchar(text) + 1, 19))
  as.numeric(as.POSIXct(substr(whole, 1, 19), "UTC", format = "%Y-%m-%d %H:%M:%S"))
}

.hush_interval <- function(cells, column) {
  values <- .hush_numbers(cells, column$name, column$type == "date")
  ifelse(is.na(values) | values %in% column$missing, length(column$edges) + 1, findInterval(values, column$edges))
}

.hush_level <- function(cells, column, blank) {
  distinct <- unique(cells)
  text <- if (is.numeric(distinct) && !is.object(distinct)) {
    shortest <- sprintf("%.0f", distinct + 0)
    for (format in c("%.15g", "%.16g", "%.17g")) {
      inexact <- which(suppressWarnings(as.numeric(shortest)) != distinct)
      shortest[inexact] <- sprintf(format, distinct[inexact])
    }
    shortest
  } else {
    if (is.logical(distinct)) tolower(distinct) else as.character(distinct)
  }
  text <- .hush_utf8(as.character(replace(text, is.na(distinct), NA)))
  spelling <- gsub("^ | $", "", gsub("[ \t\n\r\u00a0]+", " ", text, perl = TRUE), perl = TRUE)
  key <- spelling
  wide <- which(Encoding(key) == "UTF-8")
  key[wide] <- vapply(strsplit(key[wide], ""), function(letters) {
    paste(ifelse(letters %in% column$folds$from, column$folds$to[match(letters, column$folds$from)], letters), collapse = "")
  }, "")
  numeral <- "^(?:[+]|(-))?0*([1-9][0-9]*|0)(?:([.][0-9]*[1-9])0*|[.]0*)?$"
  key <- sub(numeral, "\\1\\2\\3", tolower(key), perl = TRUE)
  bin <- match(spelling, column$levels) - 1
  bin[is.na(bin)] <- c(column$keys$to, NA)[match(key[is.na(bin)], column$keys$from)]
  hashed <- is.na(bin) & !is.na(key) & !(key %in% blank) & column$buckets > 0
  bin[hashed] <- length(column$levels) + vapply(key[hashed], .hush_bucket, 0, column$buckets, USE.NAMES = FALSE)
  replace(bin, is.na(bin), length(column$levels) + column$buckets)[match(cells, distinct)]
}

# The first 64 bits of the key's SHA-256 (FIPS 180-4), modulo the buckets. Words are doubles, below 2^32.
.hush_bucket <- function(key, buckets) {
  if (buckets == 1) return(0)
  bitwise <- function(operation) function(a, b) {
    operation(a %/% 65536, b %/% 65536) * 65536 + operation(a %% 65536, b %% 65536)
  }
  xor <- bitwise(bitwXor)
  and <- bitwise(bitwAnd)
  mixed <- function(word, by, last_is_shift = FALSE) {
    turned <- word %/% 2^by + (word %% 2^by) * 2^(32 - by) * c(1, 1, !last_is_shift)
    xor(xor(turned[1], turned[2]), turned[3])
  }
  bytes <- as.numeric(charToRaw(enc2utf8(key)))
  bytes <- c(bytes, 128, rep(0, (55 - length(bytes)) %% 64), (8 * length(bytes)) %/% 256^(7:0) %% 256)
  blocks <- matrix(colSums(matrix(bytes, 4) * 256^(3:0)), 16)
  hash <- floor(sqrt(.hush_primes[1:8]) %% 1 * 2^32)
  constants <- floor(.hush_primes^(1 / 3) %% 1 * 2^32)
  for (block in seq_len(ncol(blocks))) {
    w <- blocks[, block]
    for (t in 17:64) {
      w[t] <- (w[t - 16] + mixed(w[t - 15], c(7, 18, 3), TRUE) + w[t - 7] + mixed(w[t - 2], c(17, 19, 10), TRUE)) %% 2^32
    }
    v <- hash
    for (t in 1:64) {
      first <- v[8] + mixed(v[5], c(6, 11, 25)) + xor(v[7], and(v[5], xor(v[6], v[7]))) + constants[t] + w[t]
      second <- mixed(v[1], c(2, 13, 22)) + xor(and(v[1], v[2]), and(v[3], xor(v[1], v[2])))
      v <- c(first + second, v[1:3], v[4] + first, v[5:7]) %% 2^32
    }
    hash <- (hash + v) %% 2^32
  }
  ((hash[1] %% buckets) * (2^32 %% buckets) + hash[2]) %% buckets
}
.hush_primes <- Filter(function(n) sum(n %% seq_len(n) == 0) == 2, 2:311)

# What a term adds to the raw predictions, [rows, width]. Here bins count from 1.
.hush_effect <- function(term, bins) {
  summed <- function(tables) Reduce(`+`, Map(function(table, bin) table[bin, , drop = FALSE], tables, bins))
  bounded <- function(effect) round(pmin(pmax(effect, -8), 8) * 1024) / 1024
  rows <- length(bins[[1]])
  switch(term$type,
    main = term$values[bins[[1]], , drop = FALSE] / 2^24,
    product = outer((term$first[bins[[1]]] * term$second[bins[[2]]] + 128) %/% 256, term$weights) / 2^24,
    histogram = {
      cells <- summed(term$offsets) %% 65536 %% term$size
      places <- cbind(c(col(cells)), c(cells) + 1)
      means <- lapply(term$sums, function(sums) rowSums(matrix(sums[places], rows)) / 1024 / ncol(cells))
      curvature <- pmax(means[[length(means)]], 0) + term$floor
      gain <- term$prior * curvature / (curvature + term$noise + term$prior * curvature * curvature)
      bounded(term$weight * gain * do.call(cbind, means[-length(means)]))
    },
    fourier = {
      phases <- c(summed(term$phases)) %% 256 + 1
      around <- function(wave) matrix(round(256 * wave(0:255 * pi / 128))[phases], rows)
      bounded((around(cos) %*% term$cosine + around(sin) %*% term$sine) / 2^24)
    }
  )
}

.hush_classes <- function(raw, output) {
  logits <- if (ncol(raw) == 1) cbind(-raw, raw) else raw
  columns <- lapply(seq_len(ncol(logits)), function(k) logits[, k])
  top <- do.call(pmax, columns)
  best <- max.col(logits == top, ties.method = "first")
  total <- rowSums(exp(logits - top))
  shares <- lapply(columns, function(logit) exp(logit - top) / total)
  structure(c(list(output$classes[best]), shares), names = c("prediction", paste0("proba_", output$classes)))
}

.hush_mean <- function(linear, output, data) {
  mean <- pmin(pmax(if (output$link == "log") exp(pmin(linear, 700)) else linear, output$low), output$high)
  if (is.null(output$exposure)) return(list(prediction = mean))
  cells <- .hush_cells(data, output$exposure)
  if (is.null(cells)) {
    name <- encodeString(output$exposure, quote = "'")
    warning("The data has no column ", name, ", so each prediction is for an exposure of 1.", call. = FALSE)
    cells <- rep(1, length(mean))
  }
  exposure <- .hush_numbers(cells, output$exposure)
  list(prediction = mean * replace(exposure, which(exposure < 0), NA), rate = mean)
}

.hush_survival <- function(score, output, at) {
  names <- if (is.null(at)) vapply(output[["at"]], `[[`, "", "name") else vapply(at, format, "", scientific = FALSE)
  if (is.null(at)) at <- vapply(output[["at"]], `[[`, 0, "time")
  piece <- findInterval(at, output$times, all.inside = TRUE)
  hazards <- output$hazards[piece] + (diff(output$hazards) / diff(output$times))[piece] * (at - output$times[piece])
  risks <- lapply(hazards, function(hazard) 1 - exp(-hazard * exp(pmin(score, 50))))
  structure(c(list(score), risks), names = c("risk_score", sprintf("risk_at_%s", names)))
}
